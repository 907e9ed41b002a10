/* Runs any loop nest from its recipe, a block of lanes at a time. This is the one kernel behind most operators. */
#include "runtime/c/instructions.h"

/* Outer axes come before reduced ones. After the extents come the accesses, of which the output is the first. */
typedef struct {
    const rl_recipe *recipe;
    rl_size outer_rank, rank, lane_axis;
    rl_size is_sequential; /* An element may read what the one before it stored, so blocks have one lane. */
    rl_size extents[];
} rl_loop_args;

#define RL_LOOP_FIELDS 5

RL_FUNCTION void rl_check_accesses(rl_machine *m, const rl_loop_args *a, rl_list instructions, rl_size axes) {
    const rl_instruction *each = instructions.items;
    rl_size accesses = (m->count - RL_LOOP_FIELDS - a->rank) / (1 + a->rank);
    for (rl_size i = 0; i < instructions.count; i++) {
        int64_t operation = rl_operation_of(each[i].code);
        if (operation < RL_POSITION || (operation > RL_SCATTER && operation != RL_SUM_ROWS)) continue;
        RL_NEEDS(rl_below(each[i].number, accesses));
        const rl_size *access = a->extents + a->rank + each[i].number * (1 + a->rank);
        const rl_region *r = rl_region_of(m, access);
        RL_NEEDS(operation < RL_STORE || operation == RL_SUM_ROWS || r->is_writable);
        for (rl_size word = operation != RL_POSITION; word <= a->rank; word++) RL_NEEDS(r[word].place == RL_NUMBER);
        if ((operation != RL_LOAD && operation != RL_STORE) || !rl_must_check(m)) continue;
        rl_span span = {0, 0, 0};
        for (rl_size axis = 0; axis < axes; axis++) rl_extend(m, &span, a->extents[axis], access[1 + axis]);
        rl_check_span(m, r, &span, rl_dtype_bytes(rl_dtype_of(each[i].code)), RL_READ);
    }
}

/* For the dry run. Variables are 0 there, so a rank that passes is a constant. */
RL_FUNCTION void rl_loop_check(rl_machine *m, const rl_loop_args *a) {
    RL_NEEDS(m->count > RL_LOOP_FIELDS && m->regions[0].place == RL_RECIPE);
    RL_NEEDS(0 < a->outer_rank && a->outer_rank <= a->rank && a->rank <= m->count - RL_LOOP_FIELDS);
    for (rl_size word = 1; word < RL_LOOP_FIELDS + a->rank; word++) RL_NEEDS(rl_is_number(m, m->words + word));
    rl_check_accesses(m, a, m->recipe.first, a->outer_rank);
    rl_check_accesses(m, a, m->recipe.each, a->rank);
    rl_check_accesses(m, a, m->recipe.last, a->outer_rank);
}

/* Sets the counters of some axes to 0, and says whether they have any element. */
RL_INLINE int rl_start_axes(const rl_loop_args *a, rl_size *counters, rl_size first, rl_size end) {
    int has_any = 1;
    for (rl_size axis = first; axis < end; axis++) counters[axis] = 0, has_any &= a->extents[axis] != 0;
    return has_any;
}

/* Moves them on to the next block. After the last, they are all 0 again. */
RL_FUNCTION int rl_advance_axes(const rl_loop_args *a, rl_size *counters, rl_size first, rl_size end, rl_size block,
                                rl_size rows) {
    for (rl_size axis = end - 1; axis >= first; axis--) {
        counters[axis] += axis == a->lane_axis ? block : axis + 1 == a->lane_axis ? rows : 1;
        if (counters[axis] < a->extents[axis]) return 1;
        counters[axis] = 0;
    }
    return 0;
}

/* Short rows share a block, unless they are reduced or may land on each other. */
RL_INLINE rl_size rl_rows_in_block(const rl_loop_args *a, rl_size block, rl_size length) {
    const rl_list *last = &a->recipe->last;
    int is_plain = a->rank > 1 && a->lane_axis == a->rank - 1 && a->outer_rank == a->rank && last->count;
    if (!is_plain || rl_operation_of(((const rl_instruction *)last->items)[last->count - 1].code) != RL_STORE) return 1;
    rl_size rows = rl_most(block / rl_most(length, 1), 1);
    return rows < RL_LANES ? rows : rows & -RL_LANES;
}

/* A loop that only copies floats needs no register, so its blocks can be long. */
#define RL_COPIED_LANES (1 << 16)

RL_INLINE int rl_only_copies(const rl_loop_args *a, const rl_place_in_loop *p) {
    const rl_instruction *each = a->recipe->last.items;
    if (a->recipe->first.count || a->recipe->each.count || a->recipe->last.count != 2) return 0;
    for (int i = 0; i < 2; i++) {
        if (rl_operation_of(each[i].code) != (i ? RL_STORE : RL_LOAD) || !rl_is_on_floats(each + i)) return 0;
        const rl_size *access = rl_access_of(p, each + i);
        for (rl_size axis = 1; axis <= a->rank; axis++) {
            if (access[axis] != (int32_t)access[axis]) return 0;
        }
    }
    return each[1].a == each[0].target;
}

RL_INLINE int rl_copy_block(const rl_place_in_loop *p, const rl_instruction *load_and_store, rl_size width) {
    rl_grid g[2];
    for (int i = 0; i < 2; i++) {
        const rl_size *access = rl_access_of(p, load_and_store + i), step = access[1 + p->lane_axis];
        const rl_region *r = rl_region_of(p->m, access);
        if (!rl_find_grid(g + i, r, rl_access_offset(p, access), rl_row_step(p, access), step, p->rows, width))
            return rushlight_BAD_MODEL;
    }
    rl_copy_floats(g + 1, g, p->rows, width);
    return RL_OK;
}

RL_FUNCTION int rl_loop(rl_machine *m, const rl_loop_args *a) {
    const rl_recipe *recipe = a->recipe;
    rl_place_in_loop p = {m, a->extents, a->extents + a->rank, a->outer_rank, a->rank, a->lane_axis, 1, NULL};
    const int copies = rl_only_copies(a, &p);
    const rl_size block = a->is_sequential ? 1 : copies ? RL_COPIED_LANES : recipe->lanes;
    const rl_size length = a->extents[a->lane_axis];
    rl_size *counters = m->counters, *lane = counters + a->lane_axis, rows = rl_rows_in_block(a, block, length);
    int status = RL_OK, has_terms = rl_start_axes(a, counters, a->outer_rank, a->rank) && recipe->each.count;
    for (int more = rl_start_axes(a, counters, 0, a->outer_rank); more && !status;) {
        rl_size results = a->lane_axis < a->outer_rank ? rl_least(block, length - *lane) : 1;
        if (rows > 1) p.rows = rl_least(rows, a->extents[a->lane_axis - 1] - lane[-1]);
        if (recipe->first.count) status = rl_follow(recipe, recipe->first, &p, results);
        for (int terms = has_terms; terms && !status;) {
            status = rl_follow(recipe, recipe->each, &p, rl_least(block, length - *lane));
            terms = rl_advance_axes(a, counters, a->outer_rank, a->rank, block, 1);
        }
        if (copies) status = rl_copy_block(&p, recipe->last.items, results);
        else if (!status) status = rl_follow(recipe, recipe->last, &p, results);
        more = rl_advance_axes(a, counters, 0, a->outer_rank, block, rows);
    }
    return status;
}

/* Where a loop's sizes vary, it is enough that each load and store checks its own address. */
RL_FUNCTION void rl_loop_step(rl_machine *m, rl_size work) {
    const rl_loop_args *a = (const void *)m->words;
    if (m->is_dry) rl_loop_check(m, a);
    RL_NEEDS(!m->status && rl_below(a->lane_axis, a->rank));
    for (rl_size axis = 0; axis < a->rank; axis++) RL_NEEDS(rl_below(a->extents[axis], RL_MOST_SIZE));
    if (work && !m->is_dry) m->status = rl_loop(m, a);
}
