/* What the reach checks of layers and windows share. */
#include "kernels/common/planes.h"
#include "runtime/c/activation.h"

static const rl_planes rl_one_plane __attribute__((unused)) = {1, 1, 0, 1, 1, 1, 0};

RL_INLINE int rl_is_given(const rl_machine *m, const void *argument) {
    return !rl_is_number(m, argument) || rl_region_of(m, argument)->offset;
}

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
    return rl_slides(w) && w->taps_y >= fewest_taps && w->taps_x >= fewest_taps &&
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
