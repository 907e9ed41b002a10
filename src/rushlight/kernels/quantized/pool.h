/* Pooling of quantized values. The result is dense with channels last. A unit of work is one output row. */
#include "kernels/pooling/pool.h"
#include "kernels/quantized/qvalues.h"

typedef struct {
    const uint8_t *x;
    rl_size channels, x_zero, is_average, divisor, counts_padding; /* as rl_f32_average_pool takes them */
    rl_real x_scale;
    rl_window window;
    rl_result result;
} rl_int8_pool_args;

#if defined(RL_NEON)
#define RL_POOLED_VECTORS 4

/* In steps from the zero. The window has fewer than 2^23 pixels. */
RL_INLINE void rl_pool_qvalues(rl_ints *found, const rl_int8_pool_args *a, const uint8_t *x, const rl_extent *down,
                               const rl_extent *across) {
    const rl_window *w = &a->window;
    const rl_size step = w->pixel_step, dilation = w->dilation_x, first = across->first, end = across->end;
    uint32x4_t sums[4] = {{0}};
    uint8x16_t largest = {0};
    uint32_t count = 0;
    for (rl_size row = down->first; row < down->end; row += w->dilation_y) {
        for (rl_size column = first; column < end; column += dilation, count++) {
            uint8x16_t bytes = vld1q_u8(x + row * w->row_step + column * step);
            largest = vmaxq_u8(largest, bytes);
            RL_UNROLL for (int v = 0; v < 4; v++) sums[v] = vaddw_u16(sums[v], rl_quarter_of(bytes, v));
        }
    }
    RL_UNROLL for (int v = 0; v < 4; v++) {
        uint32x4_t own = a->is_average ? sums[v] : vmovl_u16(rl_quarter_of(largest, v));
        found[v] = (rl_ints)(own - (a->is_average ? count : 1) * (uint32_t)a->x_zero);
        if (!a->is_average && !count) found[v] = (rl_ints){0} - 255;
    }
}
#else
#define RL_POOLED_VECTORS 1

RL_INLINE void rl_pool_qvalues(rl_ints *to, const rl_int8_pool_args *a, const uint8_t *x, const rl_extent *down,
                               const rl_extent *across) {
    const rl_window *w = &a->window;
    const int32_t zero = (int32_t)a->x_zero;
    const rl_size step = w->pixel_step, dilation = w->dilation_x, first = across->first, end = across->end;
    rl_ints found = (rl_ints){0} - (a->is_average ? 0 : 255);
    for (rl_size row = down->first; row < down->end; row += w->dilation_y) {
        const uint8_t *pixels = x + row * w->row_step;
        if (a->is_average) {
            for (rl_size column = first; column < end; column += dilation)
                found = (rl_ints)((rl_words)found + (rl_words)(rl_load_qvalues(pixels + column * step) - zero));
        } else {
            for (rl_size column = first; column < end; column += dilation) {
                rl_ints steps = rl_load_qvalues(pixels + column * step) - zero;
                found ^= (found ^ steps) & (steps > found);
            }
        }
    }
    *to = found;
}
#endif

RL_FUNCTION void rl_int8_pool(const rl_int8_pool_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(rl_slides(&a->window) && a->channels > 0);
    const rl_window *w = &a->window;
    float block[64];
    for (rl_size pixel = begin * w->out_width; pixel < end * w->out_width; pixel++) {
        rl_size row = pixel / w->out_width;
        const uint8_t *image = a->x + row / w->out_height * w->image_step;
        rl_extent down, across;
        rl_pool_extent(&down, row % w->out_height, w->out_height, w->height, w->taps_y, w->stride_y, w->dilation_y,
                       w->pad_top);
        rl_pool_extent(&across, pixel % w->out_width, w->out_width, w->width, w->taps_x, w->stride_x, w->dilation_x,
                       w->pad_left);
        rl_size inside = (down.end - down.first) * (across.end - across.first);
        rl_size divisor = a->divisor ? a->divisor : a->counts_padding ? down.padded * across.padded : inside;
        float scale = rl_real_value(a->x_scale) / (float)divisor;
        for (rl_size first = 0; first < a->channels; first += 64) {
            rl_size count = rl_least(a->channels - first, 64), at = pixel * a->channels + first;
            float *y = a->result.y ? a->result.y + at : block;
            for (rl_size c = 0; c < count;) {
                rl_ints steps[RL_POOLED_VECTORS];
                rl_pool_qvalues(steps, a, image + first + c, &down, &across);
                for (int v = 0; v < RL_POOLED_VECTORS && c < count; v++, c += RL_LANES)
                    rl_store_part(y + c, rl_as_floats(steps[v]) * scale, rl_least(count - c, RL_LANES));
            }
            rl_encode_result(&a->result, y, at, count);
        }
    }
}
