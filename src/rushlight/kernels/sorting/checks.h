/* What the kernels that put rows in order read and write. */
#include "kernels/sorting/kth.h"
#include "kernels/sorting/mode.h"
#include "kernels/sorting/sort.h"
#include "kernels/sorting/top.h"
#include "runtime/c/extents.h"

RL_FUNCTION void rl_rows_check(rl_machine *m, const rl_rows *r, rl_size rows, rl_size indices, int64_t items) {
    RL_TOUCHES(r->x, r->type == RL_FLOAT32_ROWS ? 4 : 8, RL_READ, rows, r->x_step, r->length);
    RL_WRITES(r->indices, rl_wide(rows) * indices);
    RL_TOUCHES(r->scratch, 8, RL_WRITE, 2 * items);
}

RL_FUNCTION void rl_sort_check(rl_machine *m, const rl_sort_args *a, rl_size work) {
    rl_rows_check(m, &a->rows, work, a->rows.length, rl_wide(a->rows.length) * (a->is_stable ? 2 : 1));
}

RL_FUNCTION void rl_top_check(rl_machine *m, const rl_top_args *a, rl_size work) {
    RL_NEEDS(0 < a->kept && a->kept <= a->rows.length);
    rl_rows_check(m, &a->rows, work, a->kept, rl_keeps_few(a) ? a->kept : a->rows.length);
}

RL_FUNCTION void rl_kth_check(rl_machine *m, const rl_kth_args *a, rl_size work) {
    RL_NEEDS(0 <= a->place && a->place < a->rows.length);
    rl_rows_check(m, &a->rows, work, 1, a->rows.length);
}

RL_FUNCTION void rl_mode_check(rl_machine *m, const rl_mode_args *a, rl_size work) {
    rl_rows_check(m, &a->rows, work, 1, a->rows.length);
}
