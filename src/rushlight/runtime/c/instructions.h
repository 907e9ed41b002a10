/* Runs a recipe's instructions on a block of elements, one in each lane of a register.

   A lane holds a float, a flag of 32 bits that are all alike, a double, or any integer as 64 bits. Instructions on
   floats and flags fill whole vectors, so the lanes past the block hold nothing of use. An instruction that is
   single has one lane for each row of the block. */
#include "runtime/c/reductions.h"

#define RL_MOST_REGISTER_BYTES 4096

/* Generated, with the arithmetic of the chosen operators. g[0] is the result, and the operands follow it. */
RL_FUNCTION int rl_calculate(int64_t code, const rl_grid *g, rl_size rows, rl_size width);

/* Registers of floats that were not filled, with a bit for each. Their floats are read where they lie in memory or,
   if a row has the same in every lane, from one vector: then the grid's step is 0. */
#define RL_MOST_SHORTCUTS 16

typedef struct {
    unsigned taken;
    rl_grid grids[RL_MOST_SHORTCUTS];
} rl_shortcuts;

RL_INLINE unsigned rl_bit_of(int64_t number) { return number < RL_MOST_SHORTCUTS ? 1u << number : 0; }
RL_INLINE void *rl_register(const rl_recipe *recipe, int64_t number) {
    return recipe->registers + number * recipe->register_bytes;
}

/* The first operand of an instruction that needs its rows end to end. */
RL_FUNCTION void *rl_filled(const rl_recipe *recipe, rl_shortcuts *s, int64_t number, int64_t dtype, rl_size rows,
                            rl_size width) {
    rl_grid own = {rl_register(recipe, number), width, 1};
    if (dtype != rushlight_FLOAT32 || !(s->taken & rl_bit_of(number))) return own.first;
    const rl_grid *g = s->grids + number;
    if (g->step && (rows == 1 || g->row_step == width)) return g->first;
    /* From the end, since the vectors that stand for rows are at the start of the same register. */
    for (rl_size row = rows - 1; row >= 0; row--) {
        rl_grid to = {own.first + row * width, 0, 1}, from = {g->first + row * g->row_step, 0, g->step};
        rl_copy_floats(&to, &from, 1, width);
    }
    s->taken &= ~rl_bit_of(number);
    return own.first;
}

/* Points y at memory, if the instruction ends an activation, or if the next only stores it and ends the recipe. */
RL_INLINE int rl_point_at_output(rl_grid *y, const rl_instruction *each, const rl_instruction *end,
                                 const rl_place_in_loop *p, rl_size width) {
    const rl_instruction *store = each + 1;
    if (rl_dtype_of(each->code) != rushlight_FLOAT32 || p->rows * width % RL_LANES) return 0;
    if (p->tile && store == end) rl_set_grid(y, p->tile->first, p->tile->row_step, 1);
    if (p->tile || !RL_HAS_PART(RL_LOOPS)) return store == end;
    int is_last = end - each == 2 && rl_operation_of(store->code) == RL_STORE && store->a == each->target;
    return is_last && !store->is_single && rl_dtype_of(store->code) == rushlight_FLOAT32 &&
           rl_find_floats(y, p, rl_access_of(p, store), 0, width);
}

/* Sets `is_stored` if the result has gone straight to memory, which ends the recipe. */
RL_INLINE int rl_do_arithmetic(const rl_recipe *recipe, rl_shortcuts *s, const rl_instruction *each,
                               const rl_instruction *end, const rl_place_in_loop *p, rl_size width, int *is_stored) {
    const int64_t numbers[4] = {each->target, each->a, each->b, each->c};
    int has_floats = rl_operand_dtype_of(each->code) == rushlight_FLOAT32 && !each->is_single;
    int takes_grids = has_floats && rl_is_narrow(rl_dtype_of(each->code)), is_flat = 1;
    rl_grid g[4];
    RL_UNROLL for (int i = 0; i < 4; i++) {
        const rl_grid *found = i && takes_grids && s->taken & rl_bit_of(numbers[i]) ? s->grids + numbers[i] : NULL;
        if (found) rl_set_grid(g + i, found->first, found->row_step, found->step);
        else rl_set_grid(g + i, rl_register(recipe, numbers[i]), width, 1);
        is_flat &= g[i].row_step == g[i].step * width;
    }
    if (has_floats && !takes_grids) g[1].first = rl_filled(recipe, s, each->a, rushlight_FLOAT32, p->rows, width);
    *is_stored = takes_grids && rl_point_at_output(g, each, end, p, width);
    is_flat &= g[0].row_step == width;
    return rl_calculate(each->code, g, is_flat ? 1 : p->rows, is_flat ? p->rows * width : width);
}

/* Fills each row of y from one lane of x. */
RL_INLINE void rl_spread_rows(void *y, void *x, int64_t dtype, rl_size rows, rl_size width) {
    rl_grid to = {y, width, 1}, from = {x, 1, 0};
    if (rl_is_narrow(dtype)) rl_copy_floats(&to, &from, rows, width);
    for (rl_size row = 0; row < rows && !rl_is_narrow(dtype); row++)
        rl_fill_lanes((int64_t *)y + row * width, ((int64_t *)x)[row], dtype, width);
}

RL_INLINE void rl_count_positions(uint64_t *y, const rl_place_in_loop *p, const rl_size *access, rl_size width) {
    uint64_t first = (uint64_t)access[0] + rl_access_offset(p, access), step = (uint64_t)access[1 + p->lane_axis];
    for (rl_size row = 0; row < p->rows; row++, first += (uint64_t)rl_row_step(p, access)) {
        for (rl_size i = 0; i < width; i++) *y++ = first + (uint64_t)i * step;
    }
}

/* On rows of `block` lanes. */
RL_FUNCTION int rl_follow(const rl_recipe *recipe, rl_list instructions, const rl_place_in_loop *p, rl_size block) {
    const rl_instruction *each = instructions.items, *end = each + instructions.count;
    rl_size rows = p->rows;
    rl_shortcuts s;
    s.taken = p->tile != NULL;
    if (p->tile) rl_set_grid(s.grids, p->tile->first, p->tile->row_step, 1);
    for (int status = RL_OK, is_stored = 0; each < end; each++) {
        int64_t operation = rl_operation_of(each->code), dtype = rl_dtype_of(each->code);
        rl_size width = each->is_single ? 1 : block, lanes = rows * width;
        void *y = rl_register(recipe, each->target), *b = rl_register(recipe, each->b);
        unsigned target = rl_bit_of(each->target), taken = 0;
        rl_grid *shortcut = s.grids + (target ? each->target : 0);
        /* What the last instruction makes may be for another part of the recipe, which has no shortcuts. */
        int may_skip = target && dtype == rushlight_FLOAT32 && !each->is_single && each + 1 < end;
        if (operation >= RL_ARITHMETIC) {
            status = rl_do_arithmetic(recipe, &s, each, end, p, width, &is_stored);
        } else if (operation == RL_LITERAL) {
            rl_fill_lanes(y, each->number, dtype, may_skip ? 1 : lanes);
            taken = (unsigned)may_skip;
            if (taken) rl_set_grid(shortcut, y, 0, 0);
        } else if (operation == RL_SPLAT) {
            void *x = rl_filled(recipe, &s, each->a, dtype, rows, block);
            taken = may_skip && (rows == 1 || width % RL_LANES == 0);
            for (rl_size i = 0; i < rows && taken; i++) rl_store((float *)y + i * RL_LANES, rl_splat(((float *)x)[i]));
            if (taken) rl_set_grid(shortcut, y, rows == 1 ? 0 : RL_LANES, 0);
            else rl_spread_rows(y, x, dtype, rows, width);
        } else if (RL_HAS_PART(RL_POSITIONS) && operation == RL_POSITION) {
            rl_count_positions(y, p, rl_access_of(p, each), width);
        } else if (RL_HAS_PART(RL_FLOAT_SUMS) && operation == RL_SUM_ROWS) {
            status = rl_sum_rows(p, rl_access_of(p, each), y, lanes);
        } else if (RL_HAS_PART(RL_FLOAT_SUMS | RL_REDUCTIONS) && operation >= RL_REDUCE_SUM) {
            void *terms = rl_filled(recipe, &s, each->a, rl_operand_dtype_of(each->code), rows, block);
            rl_reduce(p, each->code, y, terms, b, rl_register(recipe, each->c), lanes);
        } else if (RL_HAS_PART(RL_LOOPS)) {
            const rl_size *access = rl_access_of(p, each);
            int is_moved = RL_HAS_PART(RL_INDEXING) && operation == RL_LOAD_AT && rows == 1;
            taken = may_skip && (operation == RL_LOAD || is_moved) &&
                    rl_find_floats(shortcut, p, access, is_moved ? *(int64_t *)b : 0, width);
            void *x = operation >= RL_STORE ? rl_filled(recipe, &s, each->a, dtype, rows, block) : y;
            if (!taken) status = rl_transfer(p, access, each->code, x, b, width);
        }
        if (status || is_stored) return status;
        s.taken = (s.taken & ~target) | taken * target;
    }
    return RL_OK;
}

RL_FUNCTION rl_list rl_read_instructions(rl_machine *m, int64_t index, int64_t registers) {
    rl_list list = rl_list_at(m, index, sizeof(rl_instruction));
    const rl_instruction *each = list.items;
    static const rl_grid nothing[4] = {{0, 0, 0}};
    for (rl_size left = m->is_dry ? list.count : 0; left; left--, each++) {
        rl_holds(m, each->code >= 0 && rl_below(each->target, registers) && rl_below(each->a, registers) &&
                        rl_below(each->b, registers) && rl_below(each->c, registers));
        rl_has_parts(m, rl_parts_for(each->code));
        if (rl_operation_of(each->code) > RL_SUM_ROWS) rl_fail(m, rl_calculate(each->code, nothing, 1, 0));
    }
    return list;
}

/* Whether every lane that these touch is a float or a flag. */
RL_INLINE int rl_are_narrow(rl_list instructions) {
    const rl_instruction *each = instructions.items;
    for (rl_size left = instructions.count; left; left--, each++) {
        int64_t operation = rl_operation_of(each->code);
        int is_plain = operation <= RL_SPLAT || operation == RL_LOAD || operation == RL_STORE;
        if (!is_plain && operation < RL_ARITHMETIC) return 0;
        if (!rl_is_narrow(rl_dtype_of(each->code)) || !rl_is_narrow(rl_operand_dtype_of(each->code))) return 0;
    }
    return 1;
}

/* The fewer and the narrower the registers, the longer the blocks. */
RL_FUNCTION void rl_read_recipe(rl_machine *m, int64_t index) {
    if (!RL_HAS_PART(RL_LOOPS) && !rl_has_parts(m, RL_FUSED_ACTIVATIONS)) return;
    rl_list one = rl_list_at(m, index, sizeof(rl_recipe_record));
    const rl_recipe_record *record = one.items;
    RL_NEEDS(one.count == 1 && record->registers > 0 && record->registers <= RL_REGISTER_BYTES / 8 / 16);
    rl_recipe *r = &m->recipe;
    r->first = rl_read_instructions(m, record->first, record->registers);
    r->each = rl_read_instructions(m, record->each, record->registers);
    r->last = rl_read_instructions(m, record->last, record->registers);
    r->registers = m->registers;
    r->register_bytes = rl_least(RL_REGISTER_BYTES / (int)record->registers & -(8 * 16), RL_MOST_REGISTER_BYTES);
    r->lanes = r->register_bytes >> (!r->first.count && !r->each.count && rl_are_narrow(r->last) ? 2 : 3);
}
