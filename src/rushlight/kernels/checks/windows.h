/* What depthwise convolution, pooling and the overlapping of patches read and write. */
#include "cpu/depthwise_3d.h"
#include "cpu/depthwise_3x3.h"
#include "cpu/overlap_add.h"
#include "cpu/pool.h"
#include "shared/activation.h"

static const rl_planes rl_one_plane __attribute__((unused)) = {1, 1, 0, 1, 1, 1, 0};

/* The loops over an input's pixels. */
#define RL_VOLUMES(count, p, w) \
    count, (w)->image_step, (p)->planes, (p)->plane_step, (w)->height, (w)->row_step, (w)->width, (w)->pixel_step

/* With 32-bit sizes, a kernel's positions along an axis must fit, however far into the padding they lie. */
RL_INLINE int rl_positions_fit(rl_size size, rl_size outputs, rl_size stride, rl_size taps, rl_size dilation,
                               rl_size pad) {
    if (!RL_IS_32_BIT) return 1;
    int64_t reach = (rl_wide(outputs) + 4) * stride + rl_wide(taps) * dilation;
    return rl_most(size, 0) + reach + rl_most(pad, -pad) < RL_MOST_SIZE;
}

RL_INLINE int rl_area_fits(rl_size height, rl_size width) {
    return !RL_IS_32_BIT || rl_wide(height) * width < RL_MOST_SIZE;
}

RL_FUNCTION int rl_is_window(const rl_window *w, rl_size fewest_taps) {
    return w->out_height > 0 && w->out_width > 0 && w->taps_y >= fewest_taps && w->taps_x >= fewest_taps &&
           w->stride_y > 0 && w->stride_x > 0 && w->dilation_y > 0 && w->dilation_x > 0 &&
           rl_positions_fit(w->height, w->out_height, w->stride_y, w->taps_y, w->dilation_y, w->pad_top) &&
           rl_positions_fit(w->width, w->out_width, w->stride_x, w->taps_x, w->dilation_x, w->pad_left) &&
           rl_area_fits(w->out_height, w->out_width) && rl_area_fits(w->taps_y, w->taps_x);
}

RL_INLINE int rl_are_planes(const rl_planes *p) {
    return p->out_planes > 0 && p->taps_z > 0 && p->stride_z > 0 && p->dilation_z > 0 &&
           rl_positions_fit(p->planes, p->out_planes, p->stride_z, p->taps_z, p->dilation_z, p->pad_front);
}

RL_INLINE int64_t rl_window_floats(const rl_window *w, const rl_planes *p, rl_size channels) {
    return rl_times(rl_wide(w->taps_y) * w->taps_x, rl_wide(p->taps_z) * channels);
}

/* Dense rows of output pixels, and their epilogue. */
RL_FUNCTION void rl_images_check(rl_machine *m, float *const *y, const rl_epilogue *e, int64_t rows, const rl_window *w,
                                 rl_size channels) {
    RL_NEEDS(channels > 0);
    int64_t floats = rl_times(rows, rl_wide(w->out_width) * channels);
    RL_WRITES(*y, floats);
    if (!e) return;
    RL_MAY_READ(e->residual, floats);
    RL_MAY_READ(e->bias, channels);
    rl_activation_check(m, e);
}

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
    RL_READS(a->zeros, rl_least(a->channels, 16));
    rl_depthwise_check(m, (const rl_f32_depthwise_args *)a, &rl_one_plane, work);
}

RL_FUNCTION void rl_f32_max_pool_check(rl_machine *m, const rl_f32_max_pool_args *a, rl_size work) {
    const rl_window *w = &a->window;
    RL_NEEDS(rl_is_window(w, 0));
    RL_READS(a->x, RL_VOLUMES(rl_blocks(work, w->out_height), &rl_one_plane, w), a->channels);
    rl_images_check(m, &a->y, NULL, work, w, a->channels);
}

RL_FUNCTION void rl_f32_average_pool_check(rl_machine *m, const rl_f32_average_pool_args *a, rl_size work) {
    rl_f32_max_pool_check(m, &a->pool, work);
}

RL_FUNCTION void rl_f32_overlap_add_check(rl_machine *m, const rl_f32_overlap_add_args *a, rl_size work) {
    const rl_window *w = &a->window;
    const rl_planes *p = &a->planes;
    RL_NEEDS(rl_is_window(w, 1) && rl_are_planes(p) && a->segment > 0);
    int64_t rows = rl_blocks(work, rl_blocks(w->out_width, a->segment));
    int64_t volumes = rl_blocks(rows, rl_wide(w->out_height) * p->out_planes);
    RL_READS(a->x, RL_VOLUMES(volumes, p, w), rl_window_floats(w, p, a->channels));
    rl_images_check(m, &a->y, &a->epilogue, rows, w, a->channels);
}
