/* Depthwise convolution with any window, a vector of channels at a time. A unit of work is one output row. */
#include "kernels/common/epilogue.h"
#include "kernels/common/window.h"

#define RL_DEPTHWISE_PIXELS 4

/* y is dense with channels last. weights is [taps_y][taps_x][channels]. */
typedef struct {
    const float *x, *weights;
    float *y;
    rl_size channels;
    rl_window window;
    rl_epilogue epilogue;
} rl_f32_depthwise_args;

/* `pixels` neighbours share each weight. Only a lone pixel may have taps left or right of the image. */
RL_INLINE void rl_depthwise_pixels(const rl_f32_depthwise_args *a, const float *image, rl_size top, rl_size left,
                                   rl_size at, int pixels) {
    const rl_window *w = &a->window;
    const rl_epilogue *e = &a->epilogue;
    rl_size channels = a->channels, apart = w->stride_x * w->pixel_step;
    rl_vec low = rl_splat(rl_real_value(e->low)), high = rl_splat(rl_real_value(e->high));
    for (rl_size c = 0; c < channels; c += RL_LANES) {
        rl_size lanes = rl_least(channels - c, RL_LANES);
        rl_vec sums[RL_DEPTHWISE_PIXELS], bias = e->bias ? rl_load_part(e->bias + c, lanes) : rl_splat(0);
        RL_UNROLL for (int i = 0; i < pixels; i++) sums[i] = bias;
        for (rl_size tap_y = 0, y = top; tap_y < w->taps_y; tap_y++, y += w->dilation_y) {
            if (!rl_inside(y, w->height)) continue;
            const float *weights = a->weights + tap_y * w->taps_x * channels + c;
            for (rl_size tap_x = 0, x = left; tap_x < w->taps_x; tap_x++, x += w->dilation_x) {
                if (pixels == 1 && !rl_inside(x, w->width)) continue;
                const float *from = image + y * w->row_step + x * w->pixel_step + c;
                rl_vec weight = rl_load_part(weights + tap_x * channels, lanes);
                RL_UNROLL for (int i = 0; i < pixels; i++) {
                    sums[i] = rl_fma(rl_load_part(from + i * apart, lanes), weight, sums[i]);
                }
            }
        }
        RL_UNROLL for (int i = 0; i < pixels; i++) {
            if (e->residual) sums[i] += rl_load_part(e->residual + at + i * channels + c, lanes);
            rl_store_part(a->y + at + i * channels + c, rl_clamp(sums[i], low, high), lanes);
        }
    }
}

RL_FUNCTION void rl_f32_depthwise(const rl_f32_depthwise_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(rl_slides(&a->window) && a->channels > 0);
    const rl_window *w = &a->window;
    rl_size reach = (RL_DEPTHWISE_PIXELS - 1) * w->stride_x + (w->taps_x - 1) * w->dilation_x;
    for (rl_size row = begin; row < end; row++) {
        const float *image = a->x + row / w->out_height * w->image_step;
        rl_size top = row % w->out_height * w->stride_y - w->pad_top, start = row * w->out_width * a->channels;
        for (rl_size x = 0; x < w->out_width;) {
            rl_size left = x * w->stride_x - w->pad_left, at = start + x * a->channels;
            int together = left >= 0 && left + reach < w->width && x + RL_DEPTHWISE_PIXELS <= w->out_width;
            if (together) rl_depthwise_pixels(a, image, top, left, at, RL_DEPTHWISE_PIXELS);
            else rl_depthwise_pixels(a, image, top, left, at, 1);
            x += together ? RL_DEPTHWISE_PIXELS : 1;
        }
        rl_activate(&a->epilogue, a->y + start, 1, w->out_width * a->channels, 0);
    }
}
