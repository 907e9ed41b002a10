/* What transposes read and write. */
#include "kernels/transpose/interleave.h"
#include "kernels/transpose/transpose.h"
#include "runtime/c/extents.h"

RL_FUNCTION void rl_f32_transpose_check(rl_machine *m, const rl_f32_transpose_args *a, rl_size work) {
    RL_NEEDS(a->inner > 0 && a->rows > 0 && a->columns > 0 && a->row_block > 0 && a->column_block > 0);
    int64_t blocks = rl_wide(rl_blocks(a->rows, a->row_block)) * rl_blocks(a->columns, a->column_block);
    int64_t outer = rl_blocks(work, rl_times(blocks, a->inner));
    RL_READS(a->x, outer, a->x_outer, a->inner, a->x_inner, a->rows, a->x_step, a->columns);
    RL_WRITES(a->y, outer, a->y_outer, a->inner, a->y_inner, a->columns, a->y_step, a->rows);
}

RL_FUNCTION void rl_f32_interleave_check(rl_machine *m, const rl_f32_interleave_args *a, rl_size work) {
    RL_NEEDS(a->middle > 0 && a->inner > 0 && a->columns > 0 && a->rows >= 2 && a->rows <= RL_MOST_INTERLEAVED);
    int64_t blocks = rl_blocks(a->columns, RL_INTERLEAVED_COLUMNS);
    int64_t outer = rl_blocks(work, rl_times(blocks * a->inner, a->middle));
    RL_READS(a->x, outer, a->x_outer, a->middle, a->x_middle, a->inner, a->x_inner, a->rows, a->x_step, a->columns);
    RL_WRITES(a->y, outer, a->y_outer, a->middle, a->y_middle, a->inner, a->y_inner, rl_wide(a->columns) * a->rows);
}
