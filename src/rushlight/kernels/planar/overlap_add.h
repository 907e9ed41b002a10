/* Adds each patch to the outputs under it, where every tap of every channel has a plane of its own.
   A unit of work is `band` rows of one plane of y. */
#include "kernels/common/lanes.h"
#include "kernels/common/planes.h"

/* x is [image][channel][taps_z][taps_y][taps_x], `tap_step` apart, and the pixels of its rows are adjacent.
   y is dense. */
typedef struct {
    const float *x;
    float *y;
    rl_size channels, tap_step, band;
    rl_window window;
    rl_planes planes;
    rl_epilogue epilogue;
} rl_f32_planar_overlap_add_args;

/* The rows of y that one row of taps reaches, and the rows of that plane of x. */
typedef struct {
    float *y;
    const float *x;
    rl_size count, y_step;
} rl_overlapping_rows;

/* Adds the pixels from `first` to `end` at a stride, of which pixel 0 would land at `shift`. */
RL_FUNCTION void rl_add_pixels(const rl_overlapping_rows *r, const rl_window *w, rl_size tap_offset, rl_size shift,
                               rl_size first, rl_size end) {
    const rl_size stride = w->stride_x;
    for (rl_size row = 0; row < r->count && first < end; row++) {
        float *y = r->y + row * r->y_step;
        const float *x = r->x + (tap_offset + row * w->row_step);
        for (rl_size i = first; i < end; i++) y[i * stride + shift] += x[i];
    }
}

/* The same for whole vectors at a stride of 2, with the next tap in the gaps if there is one, `apart` from this. */
RL_INLINE void rl_add_pixel_pairs(const rl_overlapping_rows *r, const rl_window *w, rl_size tap_offset, rl_size apart,
                                  rl_size shift, rl_size first, rl_size end) {
    for (rl_size row = 0; row < r->count; row++) {
        float *y = r->y + row * r->y_step;
        const float *x = r->x + (tap_offset + row * w->row_step);
        for (rl_size i = first; i < end; i += RL_LANES) {
            rl_vec even = rl_load(x + i), odd = apart ? rl_load(x + apart + i) : rl_splat(-0.0f);
            RL_UNROLL for (int half = 0; half < 2; half++) {
                float *to = y + (2 * i + shift + half * RL_LANES);
                rl_store(to, rl_load(to) + rl_zip_lanes(even, odd, half));
            }
        }
    }
}

/* The first of `count` places, a `stride` apart from `start` on, that is not below `bound`. */
RL_INLINE rl_size rl_first_from(rl_size bound, rl_size start, rl_size stride, rl_size count) {
    return rl_least(rl_blocks(rl_most(bound - start, 0), stride), count);
}

RL_INLINE void rl_add_row_of_taps(const rl_overlapping_rows *r, const rl_window *w, rl_size tap_step) {
    const rl_size stride = w->stride_x, together = stride == 2 && w->dilation_x == 1 && tap_step ? 2 : 1;
    for (rl_size tap = 0; tap < w->taps_x; tap += together) {
        rl_size shift = tap * w->dilation_x - w->pad_left, taps = rl_least(w->taps_x - tap, together);
        rl_size first = rl_first_from(0, shift, stride, w->width), end = first;
        if (stride == 2) {
            end += rl_most(rl_first_from(w->out_width - 1, shift, 2, w->width) - first, 0) & -RL_LANES;
            rl_add_pixel_pairs(r, w, tap * tap_step, (taps - 1) * tap_step, shift, first, end);
        }
        for (rl_size own = tap; own < tap + taps; own++, shift++) {
            rl_size stop = rl_first_from(w->out_width, shift, stride, w->width);
            rl_add_pixels(r, w, own * tap_step, shift, rl_first_from(0, shift, stride, w->width), rl_least(first, stop));
            rl_add_pixels(r, w, own * tap_step, shift, end, stop);
        }
    }
}

RL_FUNCTION void rl_f32_planar_overlap_add(const rl_f32_planar_overlap_add_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(rl_slides(&a->window) && a->channels > 0 && a->band > 0);
    const rl_window *w = &a->window;
    const rl_planes *p = &a->planes;
    const rl_epilogue *e = &a->epilogue;
    const rl_size bands = (w->out_height - 1) / a->band + 1, row_of_taps = w->taps_x * a->tap_step;
    rl_vec low = rl_splat(rl_real_value(e->low)), high = rl_splat(rl_real_value(e->high));
    for (rl_size unit = begin; unit < end; unit++) {
        rl_size plane = unit / bands, volume = plane / p->out_planes, channel = volume % a->channels;
        rl_size top = unit % bands * a->band, rows = rl_least(a->band, w->out_height - top);
        rl_size at = (plane * w->out_height + top) * w->out_width, floats = rows * w->out_width;
        float *y = a->y + at;
        rl_vec bias = rl_splat(e->bias ? e->bias[channel] : 0);
        for (rl_size i = 0; i < floats; i += RL_LANES) {
            rl_size lanes = rl_least(floats - i, RL_LANES);
            rl_store_part(y + i, e->residual ? bias + rl_load_part(e->residual + at + i, lanes) : bias, lanes);
        }
        for (rl_size tap_z = 0; tap_z < p->taps_z; tap_z++) {
            rl_size front = plane % p->out_planes + p->pad_front - tap_z * p->dilation_z, z = front / p->stride_z;
            for (rl_size tap_y = 0; tap_y < w->taps_y && z * p->stride_z == front && rl_inside(z, p->planes); tap_y++) {
                rl_size shift = tap_y * w->dilation_y - w->pad_top - top;
                rl_size first = rl_first_from(0, shift, w->stride_y, w->height);
                rl_overlapping_rows r;
                if ((r.count = rl_first_from(rows, shift, w->stride_y, w->height) - first) <= 0) continue;
                r.x = a->x + (volume / a->channels * w->image_step + z * p->plane_step + first * w->row_step +
                              ((channel * p->taps_z + tap_z) * w->taps_y + tap_y) * row_of_taps);
                r.y = y + (first * w->stride_y + shift) * w->out_width, r.y_step = w->stride_y * w->out_width;
                rl_add_row_of_taps(&r, w, a->tap_step);
            }
        }
        for (rl_size i = 0; i < floats; i += RL_LANES) {
            rl_size lanes = rl_least(floats - i, RL_LANES);
            rl_store_part(y + i, rl_clamp(rl_load_part(y + i, lanes), low, high), lanes);
        }
        rl_activate(e, y, 1, floats, 0);
    }
}
