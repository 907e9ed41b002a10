/* Depthwise convolution with any window, but no dilation along the row, and at least RL_LANES channels.
   Each pixel that is loaded serves several taps. A unit of work is `segment` pixels of one output row. */
#include "kernels/common/sliding.h"
#include "kernels/depthwise/depthwise.h"

typedef struct {
    rl_f32_depthwise_args layer;
    rl_size segment;
} rl_f32_depthwise_sliding_args;

/* So many `taps` that lie a stride apart, as the outputs do. `seen` has a bit for each pixel that is in the image. */
RL_INLINE void rl_slide_taps(rl_vec *sums, uintptr_t pixel, rl_size pixel_bytes, unsigned seen, const float *weights,
                             rl_size weights_step, int taps) {
    rl_vec held[RL_SLIDING_TAPS];
    RL_UNROLL for (int tap = 0; tap < taps; tap++) held[tap] = rl_load(weights + tap * weights_step);
    RL_UNROLL for (int i = 0; i < RL_SLIDING_PIXELS + taps - 1; i++, pixel += (uintptr_t)pixel_bytes) {
        RL_KEEP_IN_REGISTER(pixel); /* Clang would keep a pointer and a flag for each pixel, on the stack. */
        RL_KEEP_IN_REGISTER(seen);
        if (__builtin_expect(!(seen >> i & 1), 0)) continue;
        rl_vec x = rl_load((const float *)pixel);
        RL_UNROLL for (int tap = 0; tap < taps; tap++) {
            if (i >= tap && i - tap < RL_SLIDING_PIXELS) sums[i - tap] = rl_fma(x, held[tap], sums[i - tap]);
        }
    }
}

/* A bit for each of the first 16 pixels from `x` on that lie in the row. */
RL_INLINE unsigned rl_pixels_seen(rl_size x, rl_size stride, rl_size width) {
    if (x >= 0 && x + 15 * stride < width) return 0xffff;
    rl_size first = rl_most(-x, 0), end = rl_most(width - x, 0);
    if (stride == 2) first = (first + 1) / 2, end = (end + 1) / 2;
    else if (stride != 1) first = rl_blocks(first, stride), end = rl_blocks(end, stride);
    return ((1u << rl_least(end, 16)) - 1) & -(1u << rl_least(first, 16));
}

/* One vector of channels of some `pixels`. So many `rows` of taps are in the image, from `x` and `weights` on. */
RL_INLINE void rl_slide_window(const rl_f32_depthwise_args *a, uintptr_t x, const float *weights, rl_size rows,
                               rl_size left, rl_size channel, rl_size at, rl_size pixels) {
    const rl_window *w = &a->window;
    const rl_epilogue *e = &a->epilogue;
    rl_size channels = a->channels, stride = w->stride_x, bytes = w->pixel_step * (rl_size)sizeof(float);
    rl_size row_bytes = w->dilation_y * w->row_step * (rl_size)sizeof(float), row_weights = w->taps_x * channels;
    rl_vec sums[RL_SLIDING_PIXELS], bias = e->bias ? rl_load(e->bias + channel) : rl_splat(0);
    RL_UNROLL for (int i = 0; i < RL_SLIDING_PIXELS; i++) sums[i] = bias;
    for (rl_size phase = 0; phase < rl_least(stride, w->taps_x); phase++) {
        for (rl_size tap = phase, taps; tap < w->taps_x; tap += taps * stride) {
            taps = rl_taps_together(w->taps_x - tap, stride);
            unsigned seen = rl_pixels_seen(left + tap, stride, w->width);
            uintptr_t pixel = x + (uintptr_t)((left + tap) * bytes);
            for (rl_size row = 0; row < rows; row++, pixel += (uintptr_t)row_bytes) {
                const float *own = weights + row * row_weights + tap * channels;
                if (taps == 4) rl_slide_taps(sums, pixel, stride * bytes, seen, own, stride * channels, 4);
                else if (taps == 3) rl_slide_taps(sums, pixel, stride * bytes, seen, own, stride * channels, 3);
                else if (taps == 2) rl_slide_taps(sums, pixel, stride * bytes, seen, own, stride * channels, 2);
                else rl_slide_taps(sums, pixel, stride * bytes, seen, own, stride * channels, 1);
            }
        }
    }
    const float *residual = e->residual;
    float *y = a->y;
    rl_vec low = rl_splat(rl_real_value(e->low)), high = rl_splat(rl_real_value(e->high));
    RL_UNROLL for (int i = 0; i < RL_SLIDING_PIXELS; i++, at += channels) {
        if (i < pixels) rl_store(y + at, rl_clamp(residual ? sums[i] + rl_load(residual + at) : sums[i], low, high));
    }
}

RL_FUNCTION void rl_f32_depthwise_sliding(const rl_f32_depthwise_sliding_args *args, rl_size begin, rl_size end) {
    RL_ASSERT(args->layer.channels >= RL_LANES && args->layer.window.dilation_x == 1 && args->segment > 0);
    const rl_f32_depthwise_args *a = &args->layer;
    const rl_window *w = &a->window;
    rl_size channels = a->channels, segments = rl_blocks(w->out_width, args->segment);
    for (rl_size unit = begin; unit < end; unit++) {
        rl_size row = unit / segments, start = unit % segments * args->segment;
        rl_size stop = start + rl_least(args->segment, w->out_width - start);
        rl_size top = row % w->out_height * w->stride_y - w->pad_top;
        rl_size first = rl_least(rl_blocks(rl_most(-top, 0), w->dilation_y), w->taps_y - 1);
        rl_size rows = rl_least(rl_blocks(rl_most(w->height - top, 0), w->dilation_y), w->taps_y) - first;
        if (top + first * w->dilation_y < 0) rows = 0;
        rl_size corner = row / w->out_height * w->image_step + (top + first * w->dilation_y) * w->row_step;
        for (rl_size x = start; x < stop; x += RL_SLIDING_PIXELS) {
            rl_size at = (row * w->out_width + x) * channels, pixels = rl_least(stop - x, RL_SLIDING_PIXELS);
            for (rl_size c = 0; c < channels; c += RL_LANES) {
                c = rl_least(c, channels - RL_LANES);
                rl_slide_window(a, (uintptr_t)a->x + (uintptr_t)(corner + c) * sizeof(float),
                                a->weights + first * w->taps_x * channels + c, rows, x * w->stride_x - w->pad_left, c,
                                at + c, pixels);
            }
            rl_activate(&a->epilogue, a->y + at, 1, pixels * channels, 0);
        }
    }
}
