/* What gathering and scattering read and write. */
#include "kernels/indexing/indexing.h"
#include "runtime/c/extents.h"

RL_FUNCTION void rl_lookup_check(rl_machine *m, const rl_f32_gather_args *a, int adds) {
    const rl_lookup *l = &a->lookup;
    RL_NEEDS(l->outer >= 0 && l->middle >= 0 && rl_wide(l->outer) * l->middle < RL_MOST_SIZE);
    RL_READS(l->indices, l->outer, l->index_outer, l->middle, l->index_middle, l->inner, l->index_inner);
    RL_TOUCHES(a->table, sizeof(float), adds ? RL_WRITE : RL_READ, l->outer, l->table_outer, l->middle, l->table_middle,
               l->inner, l->table_inner, l->size, l->step);
    RL_TOUCHES(a->picked, sizeof(float), adds ? RL_READ : RL_WRITE, l->outer, l->picked_outer, l->middle,
               l->picked_middle, l->inner, l->picked_inner);
}

RL_FUNCTION void rl_f32_gather_check(rl_machine *m, const rl_f32_gather_args *a, rl_size work) {
    RL_NEEDS(work <= rl_wide(a->lookup.outer) * a->lookup.middle);
    rl_lookup_check(m, a, 0);
}

RL_FUNCTION void rl_f32_scatter_add_check(rl_machine *m, const rl_f32_scatter_add_args *a, rl_size work) {
    RL_NEEDS(work == 1);
    rl_lookup_check(m, (const void *)a, 1);
}
