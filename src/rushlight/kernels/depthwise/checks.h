/* What depthwise convolutions read and write. */
#include "kernels/common/checks.h"
#include "kernels/depthwise/depthwise_3d.h"
#include "kernels/depthwise/depthwise_3x3.h"
#include "kernels/depthwise/sliding.h"

RL_FUNCTION void rl_depthwise_check(rl_machine *m, const rl_f32_depthwise_args *a, const rl_planes *p, rl_size rows) {
    const rl_window *w = &a->window;
    RL_NEEDS(rl_is_window(w, 1) && rl_are_planes(p));
    RL_READS(a->x, RL_VOLUMES(rl_blocks(rows, rl_wide(w->out_height) * p->out_planes), p, w), a->channels);
    RL_READS(a->weights, rl_window_floats(w, p, a->channels));
    rl_images_check(m, &a->y, &a->epilogue, rows, w, a->channels);
}

RL_FUNCTION void rl_f32_depthwise_check(rl_machine *m, const rl_f32_depthwise_args *a, rl_size work) {
    rl_depthwise_check(m, a, &rl_one_plane, work);
}

RL_FUNCTION void rl_f32_depthwise_3d_check(rl_machine *m, const rl_f32_depthwise_3d_args *a, rl_size work) {
    rl_depthwise_check(m, &a->plane, &a->planes, work);
}

/* Its arguments start as the general kernel's do. */
RL_FUNCTION void rl_f32_depthwise_3x3_check(rl_machine *m, const rl_f32_depthwise_3x3_args *a, rl_size work) {
    RL_NEEDS(a->window.taps_y == 3 && a->window.taps_x == 3);
    RL_NEEDS(a->window.stride_x <= 2 && a->window.dilation_x == 1 && !rl_is_given(m, &a->epilogue.residual));
    RL_READS(a->zeros, rl_least(a->channels, 16));
    rl_depthwise_check(m, (const rl_f32_depthwise_args *)a, &rl_one_plane, work);
}

RL_FUNCTION void rl_f32_depthwise_sliding_check(rl_machine *m, const rl_f32_depthwise_sliding_args *a, rl_size work) {
    const rl_window *w = &a->layer.window;
    RL_NEEDS(a->layer.channels >= 16 && w->dilation_x == 1 && a->segment > 0 && w->out_width > 0);
    RL_NEEDS(rl_positions_fit(w->width, 16, w->stride_x, w->taps_x, 1, w->pad_left));
    rl_depthwise_check(m, &a->layer, &rl_one_plane, rl_blocks(work, rl_blocks(w->out_width, a->segment)));
}
