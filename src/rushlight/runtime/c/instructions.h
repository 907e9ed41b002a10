/* Runs a recipe's instructions on a block of elements, one in each lane of a register.

   A lane holds a float, a flag of 32 bits that are all alike, a double, or any integer as 64 bits. Instructions on
   floats and flags fill whole vectors, so the lanes past the block hold nothing of use. An instruction that is
   single has one lane for each row of the block. */
#include "runtime/c/reductions.h"

#define RL_MOST_LANES 512

/* Generated, with the arithmetic of the chosen operators. Bits 0 to 2 of `uniform` are as in rl_shortcuts. */
RL_FUNCTION int rl_calculate(int64_t code, void *y, const void *a, const void *b, const void *c, rl_size lanes,
                             unsigned uniform);

/* Registers of floats that were not filled, with a bit for each. A borrowed one is read where it lies in memory,
   and a uniform one has only its first vector. */
#define RL_MOST_SHORTCUTS 16

typedef struct {
    unsigned borrowed, uniform;
    float *places[RL_MOST_SHORTCUTS];
} rl_shortcuts;

RL_INLINE unsigned rl_bit_of(int64_t number) { return number < RL_MOST_SHORTCUTS ? 1u << number : 0; }
RL_INLINE void *rl_register(const rl_recipe *recipe, int64_t number) {
    return recipe->registers + number * 8 * recipe->lanes;
}

RL_INLINE void *rl_floats_of(const rl_recipe *recipe, const rl_shortcuts *s, int64_t number) {
    return s->borrowed & rl_bit_of(number) ? s->places[number] : rl_register(recipe, number);
}

/* The first operand of an instruction that is not arithmetic. */
RL_INLINE void *rl_filled(const rl_recipe *recipe, rl_shortcuts *s, int64_t number, int64_t dtype, rl_size lanes) {
    void *x = dtype == rushlight_FLOAT32 ? rl_floats_of(recipe, s, number) : rl_register(recipe, number);
    if (s->uniform & rl_bit_of(number)) rl_fill_lanes(x, *(int32_t *)x, rushlight_FLOAT32, lanes);
    s->uniform &= ~rl_bit_of(number);
    return x;
}

RL_INLINE int rl_do_arithmetic(const rl_recipe *recipe, const rl_shortcuts *s, const rl_instruction *each, void *y,
                               rl_size lanes) {
    const int64_t numbers[3] = {each->a, each->b, each->c};
    const void *x[3];
    unsigned uniform = 0, has_floats = rl_operand_dtype_of(each->code) == rushlight_FLOAT32;
    RL_UNROLL for (int i = 0; i < 3; i++) {
        x[i] = has_floats ? rl_floats_of(recipe, s, numbers[i]) : rl_register(recipe, numbers[i]);
        uniform |= (unsigned)((s->uniform & rl_bit_of(numbers[i])) != 0) << i;
    }
    return rl_calculate(each->code, y, x[0], x[1], x[2], lanes, uniform);
}

/* Where the result goes, if the next instruction only stores it there and ends the recipe. Else null. */
RL_INLINE float *rl_stored_at(const rl_instruction *each, const rl_instruction *end, const rl_place_in_loop *p,
                              rl_size width) {
    const rl_instruction *store = each + 1;
    int is_last = end - each == 2 && rl_operation_of(store->code) == RL_STORE && store->a == each->target;
    if (!is_last || each->is_single || store->is_single || p->rows * width % RL_LANES) return NULL;
    int has_floats = rl_dtype_of(each->code) == rushlight_FLOAT32 && rl_dtype_of(store->code) == rushlight_FLOAT32;
    return has_floats ? rl_adjacent_floats(p, rl_access_of(p, store), width) : NULL;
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

/* On rows of `block` lanes. An activation is in no loop, so `p` is null for it. */
RL_FUNCTION int rl_follow(const rl_recipe *recipe, rl_list instructions, const rl_place_in_loop *p, rl_size block) {
    const rl_instruction *each = instructions.items, *end = each + instructions.count;
    rl_size rows = p ? p->rows : 1;
    rl_shortcuts s;
    s.borrowed = s.uniform = 0;
    for (int status = RL_OK; each < end; each++) {
        int64_t operation = rl_operation_of(each->code), dtype = rl_dtype_of(each->code);
        rl_size width = each->is_single ? 1 : block, lanes = rows * width;
        void *y = rl_register(recipe, each->target), *b = rl_register(recipe, each->b);
        unsigned target = rl_bit_of(each->target), uniform = 0, borrowed = 0;
        /* What the last instruction makes may be for another part of the recipe, which has no shortcuts. */
        int may_skip = target && dtype == rushlight_FLOAT32 && !each->is_single && each + 1 < end;
        if (operation >= RL_ARITHMETIC) {
            float *stored = rl_stored_at(each, end, p, width);
            status = rl_do_arithmetic(recipe, &s, each, stored ? stored : y, lanes);
            if (stored) return status;
        } else if (operation == RL_LITERAL) {
            rl_fill_lanes(y, each->number, dtype, may_skip ? 1 : lanes), uniform = may_skip;
        } else if (operation == RL_SPLAT) {
            uniform = may_skip && rows == 1;
            void *x = rl_filled(recipe, &s, each->a, dtype, rows * block);
            rl_spread_rows(y, x, dtype, rows, uniform ? RL_LANES : width);
        } else if (operation == RL_POSITION) {
            rl_count_positions(y, p, rl_access_of(p, each), width);
        } else if (operation == RL_SUM_ROWS) {
            status = rl_sum_rows(p, rl_access_of(p, each), y, lanes);
        } else if (operation >= RL_REDUCE_SUM) {
            void *terms = rl_filled(recipe, &s, each->a, rl_operand_dtype_of(each->code), rows * block);
            rl_reduce(p, each->code, y, terms, b, rl_register(recipe, each->c), lanes);
        } else {
            const rl_size *access = rl_access_of(p, each);
            float *place = operation == RL_LOAD && may_skip ? rl_adjacent_floats(p, access, width) : NULL;
            void *x = operation >= RL_STORE ? rl_filled(recipe, &s, each->a, dtype, rows * block) : y;
            if (place) s.places[each->target] = place, borrowed = 1;
            else status = rl_transfer(p, access, each->code, x, b, width);
        }
        if (status) return status;
        s.uniform = (s.uniform & ~target) | uniform * target, s.borrowed = (s.borrowed & ~target) | borrowed * target;
    }
    return RL_OK;
}

RL_FUNCTION rl_list rl_read_instructions(rl_machine *m, int64_t index, int64_t registers) {
    rl_list list = rl_list_at(m, index, sizeof(rl_instruction));
    const rl_instruction *each = list.items;
    for (rl_size left = m->is_dry ? list.count : 0; left; left--, each++) {
        rl_holds(m, each->code >= 0 && rl_below(each->target, registers) && rl_below(each->a, registers) &&
                        rl_below(each->b, registers) && rl_below(each->c, registers));
        if (rl_operation_of(each->code) > RL_SUM_ROWS) rl_fail(m, rl_calculate(each->code, 0, 0, 0, 0, 0, 0));
    }
    return list;
}

/* The fewer the registers, the longer the blocks. */
RL_FUNCTION void rl_read_recipe(rl_machine *m, int64_t index) {
    rl_list one = rl_list_at(m, index, sizeof(rl_recipe_record));
    const rl_recipe_record *record = one.items;
    RL_NEEDS(one.count == 1 && record->registers > 0 && record->registers <= RL_REGISTER_BYTES / 8 / 16);
    m->recipe.registers = m->registers;
    m->recipe.lanes = rl_least(RL_REGISTER_BYTES / 8 / 16 / (int)record->registers * 16, RL_MOST_LANES);
    m->recipe.first = rl_read_instructions(m, record->first, record->registers);
    m->recipe.each = rl_read_instructions(m, record->each, record->registers);
    m->recipe.last = rl_read_instructions(m, record->last, record->registers);
}
