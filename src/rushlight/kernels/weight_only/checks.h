/* What products with narrow weights read and write. */
#include "kernels/gemm/checks.h"
#include "kernels/weight_only/int4.h"
#include "kernels/weight_only/narrow_floats.h"

/* It stops growing at a depth whose panel of floats fits no buffer. */
RL_INLINE rl_size rl_bounded_depth(const rl_narrow_product *a) {
    int64_t taps = rl_most(rl_wide(a->window.taps_y) * a->window.taps_x, 1);
    return (rl_size)rl_least(rl_times(taps, rl_most(a->gemm.depth, 0)), (int64_t)1 << (RL_IS_32_BIT ? 25 : 40));
}

RL_FUNCTION void rl_narrow_check(rl_machine *m, const rl_narrow_product *a, rl_size work, int64_t panel_bytes) {
    const rl_gemm *g = &a->gemm;
    const rl_window *w = &a->window;
    RL_NEEDS(g->rows > 0 && g->columns > 0 && g->depth > 0 && g->row_block > 0 && (!w->taps_y || rl_is_window(w, 1)));
    int64_t batch = rl_blocks(work, rl_wide(rl_blocks(g->rows, g->row_block)) * rl_blocks(g->columns, RL_COLUMN_BLOCK));
    if (w->taps_y) {
        int64_t images = rl_blocks(g->rows, rl_wide(w->out_height) * w->out_width);
        RL_READS(g->x, batch, g->x_batch, RL_VOLUMES(images, &rl_one_plane, w), g->depth);
        RL_READS(a->zeros, g->depth);
    } else {
        RL_READS(g->x, batch, g->x_batch, g->rows, g->x_step, g->depth);
    }
    RL_READS(a->panels, rl_times(batch * rl_blocks(g->columns, RL_PANEL), panel_bytes));
    RL_WRITES(g->weights, rl_packed_floats(rl_least(g->columns, RL_COLUMN_BLOCK), rl_bounded_depth(a)));
    RL_WRITES(g->y, batch, g->y_batch, g->rows, g->y_step, g->columns);
    RL_MAY_READ(g->epilogue.residual, batch, g->y_batch, g->rows, g->y_step, g->columns);
    RL_MAY_READ(g->epilogue.bias, batch * g->columns);
    rl_activation_check(m, &g->epilogue);
}

RL_FUNCTION void rl_float16_weights_check(rl_machine *m, const rl_float16_weights_args *a, rl_size work) {
    rl_narrow_check(m, &a->product, work, rl_float16_panel_bytes(rl_bounded_depth(&a->product)));
}

RL_FUNCTION void rl_int8_weights_check(rl_machine *m, const rl_int8_weights_args *a, rl_size work) {
    rl_narrow_check(m, &a->product, work, rl_int8_panel_bytes(rl_bounded_depth(&a->product)));
}

RL_FUNCTION void rl_int4_weights_check(rl_machine *m, const rl_int4_weights_args *a, rl_size work) {
    rl_narrow_check(m, &a->product, work, rl_int4_panel_bytes(rl_bounded_depth(&a->product)));
}

RL_FUNCTION void rl_int4_symmetric_weights_check(rl_machine *m, const rl_int4_symmetric_weights_args *a, rl_size work) {
    rl_narrow_check(m, &a->product, work, rl_int4_panel_bytes(rl_bounded_depth(&a->product)));
}
