/* Adds each patch to the outputs under it, which is the reverse of sliding a window over y.
   A unit of work is `segment` pixels of one output row. */
#include "kernels/common/planes.h"

/* Each pixel of x is a dense patch, [taps_z][taps_y][taps_x][channels]. y is dense with channels last. */
typedef struct {
    const float *x;
    float *y;
    rl_size channels, segment;
    rl_window window;
    rl_planes planes;
    rl_epilogue epilogue;
} rl_f32_overlap_add_args;

/* Which of `count` patches has its corner at `corner`, or -1. */
RL_INLINE rl_size rl_patch_at(rl_size corner, rl_size stride, rl_size count) {
    return corner % stride == 0 && rl_inside(corner / stride, count) ? corner / stride : -1;
}

RL_INLINE void rl_add_floats(float *to, const float *from, rl_size count) {
    for (; count > RL_LANES; count -= RL_LANES, to += RL_LANES, from += RL_LANES) {
        rl_store(to, rl_load(to) + rl_load(from));
    }
    rl_store_part(to, rl_load_part(to, count) + rl_load_part(from, count), count);
}

/* Adds one row of taps, from each of a row of patches, to the pixels [first, end) of an output row. */
RL_INLINE void rl_add_taps(const rl_window *w, rl_size channels, const float *taps, float *y, rl_size first,
                           rl_size end) {
    rl_size run = w->dilation_x == 1 ? w->taps_x : 1; /* taps that land side by side */
    /* A load that straddles a recent store waits for it, so then neighbouring patches are added in different passes. */
    rl_size passes = w->stride_x * channels % RL_LANES ? 4 : 1;
    for (rl_size tap = 0; tap < w->taps_x; tap += run) {
        rl_size shift = tap * w->dilation_x - w->pad_left;
        rl_size lowest = rl_blocks(rl_most(first - shift - run + 1, 0), w->stride_x);
        for (rl_size pass = lowest; pass < lowest + passes; pass++) {
            for (rl_size patch = pass, start; patch < w->width && (start = patch * w->stride_x + shift) < end;
                 patch += passes) {
                rl_size from = rl_most(start, first), count = rl_least(start + run, end) - from;
                rl_add_floats(y + from * channels, taps + patch * w->pixel_step + (tap + from - start) * channels,
                              count * channels);
            }
        }
    }
}

RL_FUNCTION void rl_f32_overlap_add(const rl_f32_overlap_add_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(rl_slides(&a->window) && a->segment > 0);
    const rl_window *w = &a->window;
    const rl_planes *p = &a->planes;
    const rl_epilogue *e = &a->epilogue;
    rl_size channels = a->channels, segments = rl_blocks(w->out_width, a->segment);
    rl_vec low = rl_splat(rl_real_value(e->low)), high = rl_splat(rl_real_value(e->high));
    for (rl_size unit = begin; unit < end; unit++) {
        rl_size row = unit / segments, plane = row / w->out_height, first = unit % segments * a->segment;
        rl_size pixels = rl_least(a->segment, w->out_width - first), floats = pixels * channels;
        rl_size at = (row * w->out_width + first) * channels;
        float *y = a->y + at;
        for (rl_size pixel = 0; pixel < floats; pixel += channels) {
            for (rl_size c = 0; c < channels; c += RL_LANES) {
                rl_size lanes = rl_least(channels - c, RL_LANES);
                rl_store_part(y + pixel + c, e->bias ? rl_load_part(e->bias + c, lanes) : rl_splat(0), lanes);
            }
        }
        if (e->residual) rl_add_floats(y, e->residual + at, floats);

        const float *image = a->x + plane / p->out_planes * w->image_step;
        rl_size front = plane % p->out_planes + p->pad_front, top = row % w->out_height + w->pad_top;
        for (rl_size tap_z = 0; tap_z < p->taps_z; tap_z++) {
            rl_size z = rl_patch_at(front - tap_z * p->dilation_z, p->stride_z, p->planes);
            for (rl_size tap_y = 0; z >= 0 && tap_y < w->taps_y; tap_y++) {
                rl_size down = rl_patch_at(top - tap_y * w->dilation_y, w->stride_y, w->height);
                if (down < 0) continue;
                const float *patches = image + z * p->plane_step + down * w->row_step;
                const float *taps = patches + (tap_z * w->taps_y + tap_y) * w->taps_x * channels;
                rl_add_taps(w, channels, taps, y - first * channels, first, first + pixels);
            }
        }

        for (rl_size i = 0; i < floats; i += RL_LANES) {
            rl_size lanes = rl_least(floats - i, RL_LANES);
            rl_store_part(y + i, rl_clamp(rl_load_part(y + i, lanes), low, high), lanes);
        }
        rl_activate(e, y, 1, floats, 0);
    }
}
