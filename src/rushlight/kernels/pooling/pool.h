/* Pooling, a vector of channels at a time. y is dense with channels last. A unit of work is one output row. */
#include "kernels/common/window.h"

typedef struct {
    const float *x;
    float *y;
    rl_size channels;
    rl_window window; /* with no taps along an axis, the outputs divide it between them, as adaptive pooling does */
} rl_f32_max_pool_args;

typedef struct {
    rl_f32_max_pool_args pool;
    rl_size divisor;        /* or 0 to count the taps */
    rl_size counts_padding; /* but never past the padding, where ceil_mode may reach */
} rl_f32_average_pool_args;

/* The positions of one window that are inside the image, and its length with padding. */
typedef struct {
    rl_size first, end, padded;
} rl_extent;

/* The product may need more bits than a size has. */
RL_INLINE rl_size rl_share(rl_size output, rl_size size, rl_size outputs, rl_size rounding) {
    return (rl_size)(((uint64_t)output * (size_t)size + (size_t)rounding) / (size_t)outputs);
}

RL_REUSED void rl_pool_extent(rl_extent *extent, rl_size output, rl_size outputs, rl_size size, rl_size taps,
                              rl_size stride, rl_size dilation, rl_size pad) {
    rl_size first = taps ? output * stride - pad : rl_share(output, size, outputs, 0);
    rl_size end = taps ? first + (taps - 1) * dilation + 1 : rl_share(output + 1, size, outputs, outputs - 1);
    extent->padded = rl_least(end, size + pad) - first;
    while (first < 0) first += dilation;
    extent->first = first;
    extent->end = rl_least(end, size);
}

RL_INLINE void rl_pool(const rl_f32_max_pool_args *a, const rl_f32_average_pool_args *average, rl_size begin,
                       rl_size end) {
    const rl_window *w = &a->window;
    rl_size channels = a->channels;
    for (rl_size row = begin; row < end; row++) {
        const float *image = a->x + row / w->out_height * w->image_step;
        rl_extent down, across;
        rl_pool_extent(&down, row % w->out_height, w->out_height, w->height, w->taps_y, w->stride_y, w->dilation_y,
                       w->pad_top);
        for (rl_size column = 0; column < w->out_width; column++) {
            rl_pool_extent(&across, column, w->out_width, w->width, w->taps_x, w->stride_x, w->dilation_x, w->pad_left);
            rl_size divisor = (down.end - down.first) * (across.end - across.first);
            if (average && average->counts_padding) divisor = down.padded * across.padded;
            if (average && average->divisor) divisor = average->divisor;
            for (rl_size c = 0; c < channels; c += RL_LANES) {
                rl_size lanes = rl_least(channels - c, RL_LANES);
                rl_vec result = rl_splat(average ? 0 : -RL_INFINITY);
                for (rl_size y = down.first; y < down.end; y += w->dilation_y) {
                    rl_vec line = rl_splat(average ? 0 : -RL_INFINITY);
                    for (rl_size x = across.first; x < across.end; x += w->dilation_x) {
                        rl_vec value = rl_load_part(image + y * w->row_step + x * w->pixel_step + c, lanes);
                        line = average ? line + value : rl_maximum(value, line);
                    }
                    result = average ? result + line : rl_maximum(line, result);
                }
                if (average) result /= rl_splat((float)divisor);
                rl_store_part(a->y + (row * w->out_width + column) * channels + c, result, lanes);
            }
        }
    }
}

RL_FUNCTION void rl_f32_max_pool(const rl_f32_max_pool_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(rl_slides(&a->window) && a->channels > 0);
    rl_pool(a, NULL, begin, end);
}

RL_FUNCTION void rl_f32_average_pool(const rl_f32_average_pool_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(rl_slides(&a->pool.window) && a->pool.channels > 0);
    rl_pool(&a->pool, a, begin, end);
}
