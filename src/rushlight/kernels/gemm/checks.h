/* What matrix products read and write. */
#include "kernels/common/checks.h"
#include "kernels/gemm/matmul.h"
#include "kernels/gemm/pack.h"
#include "kernels/gemm/row_dots.h"

RL_INLINE int64_t rl_packed_floats(int64_t columns, int64_t depth) {
    return rl_times(rl_blocks(columns, RL_PANEL) * RL_PANEL, depth);
}

/* Returns the number of products in the batch. The same happens for each of `planes` outputs and `taps_z` weights. */
RL_FUNCTION int64_t rl_gemm_check(rl_machine *m, const rl_gemm *g, rl_size work, int64_t taps, int64_t planes,
                                  int64_t taps_z, int64_t weights_plane) {
    if (!rl_holds(m, g->rows > 0 && g->columns > 0 && g->depth >= 0 && g->row_block > 0)) return 0;
    int64_t batch = rl_blocks(work, rl_wide(rl_blocks(g->rows, g->row_block)) * rl_blocks(g->columns, RL_COLUMN_BLOCK));
    int64_t packed = rl_packed_floats(g->columns, rl_times(taps, g->depth));
    RL_READS(g->weights, taps_z, weights_plane, batch, g->weights_batch, packed);
    RL_WRITES(g->y, planes, rl_wide(g->rows) * g->y_step, batch, g->y_batch, g->rows, g->y_step, g->columns);
    RL_MAY_READ(g->epilogue.residual, planes, rl_wide(g->rows) * g->y_step, batch, g->y_batch, g->rows, g->y_step,
                g->columns);
    RL_MAY_READ(g->epilogue.bias, batch * g->columns);
    rl_activation_check(m, &g->epilogue);
    return batch;
}

RL_FUNCTION void rl_f32_matmul_check(rl_machine *m, const rl_f32_matmul_args *a, rl_size work) {
    const rl_gemm *g = &a->gemm;
    RL_READS(g->x, rl_gemm_check(m, g, work, 1, 1, 1, 0), g->x_batch, g->rows, g->x_step, g->depth);
}

RL_FUNCTION void rl_f32_row_dots_check(rl_machine *m, const rl_f32_row_dots_args *a, rl_size work) {
    RL_NEEDS(a->rows > 0 && a->columns > 0 && a->depth >= 0);
    int64_t batch = rl_blocks(work, rl_blocks(a->rows, RL_DOTTED_ROWS)), results = rl_wide(a->rows) * a->columns;
    RL_READS(a->x, batch, a->x_batch, a->rows, a->x_step, a->depth);
    RL_READS(a->weights, batch, a->weights_batch, rl_wide(a->columns) * a->depth);
    RL_WRITES(a->y, batch, a->y_batch, results);
    RL_MAY_READ(a->epilogue.residual, batch, a->y_batch, results);
    RL_MAY_READ(a->epilogue.bias, batch * a->columns);
    rl_activation_check(m, &a->epilogue);
}

RL_FUNCTION void rl_f32_pack_check(rl_machine *m, const rl_f32_pack_args *a, rl_size work) {
    RL_NEEDS(a->inner > 0 && a->columns > 0);
    int64_t outer = rl_blocks(work, rl_wide(rl_blocks(a->columns, RL_PANEL)) * a->inner);
    RL_READS(a->x, outer, a->outer_step, a->inner, a->inner_step, a->depth, a->depth_step, a->columns, a->column_step);
    RL_WRITES(a->y, rl_times(rl_wide(work) * RL_PANEL, a->depth));
}
