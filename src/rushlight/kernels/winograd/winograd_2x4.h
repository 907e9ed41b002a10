/* A 3x3 convolution of stride 1 by Winograd's F(2, 3) down the image and F(4, 3) across it: 24 products for each 2x4
   tile of outputs, not 72.

   F(4, 3) mixes pixels into outputs whose windows lack them, and they cancel only up to rounding. That would drown a
   faint window beside a bright pixel, and turn zeros into noise. So a block with such a tile is computed by F(2x2),
   whose weights are the first 16 planes of these. That takes 32 products, so no input costs much more than another.

   F(4, 3) evaluates at 0, 1, -1 and infinity, as F(2, 3) does, and then at 2 and -2.
   There are at least RL_LANES channels and columns, so a last vector can step back. */
#include "kernels/winograd/winograd.h"

/* In sums of squares. A tile's rounding is then at most 64 times a window's own, which is far within the limit. */
#define RL_MOST_CONTRAST 4096.0f

typedef struct {
    rl_winograd layer;
    rl_size column_groups;
    const float *influence; /* of each channel on the outputs: the size of its weights, at most 1 */
} rl_f32_winograd_2x4_args;

RL_INLINE rl_size rl_plane_2x4(int row, int point) { return point < 4 ? row * 4 + point : 12 + row * 2 + point; }

/* Differences come first, so that a large offset cancels exactly. */
RL_INLINE void rl_spread_six(rl_vec d[6]) {
    rl_vec even = d[4] - d[2], odd = d[3] - d[1];
    rl_vec first = rl_plus_times(d[0] - d[2], 0.25f, even), last = rl_plus_times(d[3] - d[5], 4, odd);
    rl_vec one = rl_plus_times(d[1] + d[2], -1.0f / 3, even + odd);
    rl_vec minus_one = rl_plus_times(d[2] - d[1], -1.0f / 3, even - odd);
    d[0] = first, d[1] = one, d[2] = minus_one, d[3] = last;
    d[4] = rl_plus_times(even, 2, odd), d[5] = rl_plus_times(even, -2, odd);
}

RL_INLINE void rl_gather_six(rl_vec m[6]) {
    rl_vec even = m[1] + m[2], odd = m[1] - m[2], far_even = m[4] + m[5], far_odd = m[4] - m[5];
    m[0] += even + far_even;
    m[1] = rl_plus_times(odd, 2, far_odd);
    m[2] = rl_plus_times(even, 4, far_even);
    m[3] = rl_plus_times(odd - m[3], 8, far_odd);
}

RL_FUNCTION void rl_spread_2x4(const rl_winograd *a, const float *const *pixels, float *planes) {
    rl_size channels = a->channels, plane = a->input_plane;
    for (int y = 0; y < 4; y++) {
        const float *const *first = pixels + 6 * rl_leading_row(y), *const *second = pixels + 6 * rl_trailing_row(y);
        float sign = y == 1 ? 1.0f : -1.0f;
        for (rl_size c = 0; c < channels; c += RL_LANES) {
            c = rl_least(c, channels - RL_LANES);
            rl_vec d[6];
            RL_UNROLL for (int x = 0; x < 6; x++)
                d[x] = rl_plus_times(rl_load(first[x] + c), sign, rl_load(second[x] + c));
            rl_spread_six(d);
            RL_UNROLL for (int x = 0; x < 6; x++) rl_store(planes + rl_plane_2x4(y, x) * plane + c, d[x]);
        }
    }
}

RL_INLINE void rl_gather_2x4(const rl_winograd *a, const rl_winograd_block *b, const rl_pixel *corner,
                             const float *planes) {
    const rl_window *w = &a->window;
    const rl_epilogue *e = &a->epilogue;
    const float *bias = e->bias, *residual = e->residual;
    float *out = a->y;
    rl_size columns = a->columns, plane = a->output_plane, width = rl_least(4, w->out_width - corner->x);
    rl_vec low = rl_splat(rl_real_value(e->low)), high = rl_splat(rl_real_value(e->high));
    for (int y = 0; y < 2 && corner->y + y < w->out_height; y++) {
        rl_size first = ((corner->image * w->out_height + corner->y + y) * w->out_width + corner->x) * columns;
        for (rl_size c = b->column, end = b->end_column; c < end; c += RL_LANES) {
            c = rl_least(c, end - RL_LANES);
            rl_vec m[6], shift = bias ? rl_load(bias + c) : rl_splat(0);
            RL_UNROLL for (int x = 0; x < 6; x++) {
                const float *from = planes + rl_plane_2x4(y, x) * plane + c;
                rl_size below = (rl_plane_2x4(1, x) - rl_plane_2x4(0, x)) * plane;
                rl_vec others = rl_load(from + below) + rl_load(from + 2 * below);
                m[x] = rl_plus_times(rl_load(from), y ? -1.0f : 1.0f, others);
            }
            rl_gather_six(m);
            RL_UNROLL for (int x = 0; x < 4; x++) {
                if (x >= width) continue;
                rl_size at = first + x * columns + c;
                rl_vec sum = m[x] + shift;
                rl_store(out + at, rl_clamp(residual ? sum + rl_load(residual + at) : sum, low, high));
            }
        }
        rl_activate(e, out + first + b->column, width, b->end_column - b->column, columns);
    }
}

/* Whether no window is far fainter than the tile. The windows of each half share the 2x2 pixels in its middle.
   Zeros, NaNs, and squares that underflow or overflow all fail the comparison. */
RL_INLINE int rl_has_low_contrast(const rl_winograd *a, const float *influence, const rl_pixel *corner) {
    const float *pixels[24];
    rl_winograd_pixels(a, corner, 4, 6, pixels);
    rl_vec whole = rl_splat(0), left = whole, right = whole;
    for (int y = 0; y < 4; y++) {
        rl_vec squares[6];
        RL_UNROLL for (int x = 0; x < 6; x++) squares[x] = rl_splat(0);
        for (rl_size c = 0, channels = a->channels; c < channels; c += RL_LANES) {
            c = rl_least(c, channels - RL_LANES);
            RL_UNROLL for (int x = 0; x < 6; x++) {
                rl_vec pixel = rl_load(pixels[6 * y + x] + c) * rl_load(influence + c);
                squares[x] = rl_fma(pixel, pixel, squares[x]);
            }
        }
        whole += (squares[0] + squares[5]) + (squares[1] + squares[2]) + (squares[3] + squares[4]);
        if (y == 1 || y == 2) left += squares[1] + squares[2], right += squares[3] + squares[4];
    }
    float least = rl_sum_lanes(whole) * (1 / RL_MOST_CONTRAST);
    return rl_sum_lanes(left) > least && (corner->x + 2 >= a->window.out_width || rl_sum_lanes(right) > least);
}

RL_FUNCTION void rl_winograd_2x4_block(const rl_winograd *a, const rl_winograd_block *b) {
    const float *pixels[24];
    rl_pixel corner;
    for (rl_size tile = 0; tile < b->tiles; tile++) {
        rl_winograd_corner(&corner, &a->window, b->first + tile, 2, 4);
        rl_winograd_pixels(a, &corner, 4, 6, pixels);
        rl_spread_2x4(a, pixels, a->scratch + tile * a->channels);
    }
    float *products = a->scratch + 24 * a->input_plane;
    rl_winograd_products(a, b, products, 0, 24);
    for (rl_size tile = 0; tile < b->tiles; tile++) {
        rl_winograd_corner(&corner, &a->window, b->first + tile, 2, 4);
        rl_gather_2x4(a, b, &corner, products + tile * a->columns);
    }
}

RL_FUNCTION void rl_f32_winograd_2x4(const rl_f32_winograd_2x4_args *args, rl_size begin, rl_size end) {
    RL_ASSERT(args->layer.channels >= RL_LANES && args->layer.columns >= RL_LANES && args->column_groups > 0);
    const rl_winograd *a = &args->layer;
    size_t mode = rl_flush_subnormals();
    for (rl_winograd_block b; begin < end;) {
        rl_take_block(&b, a, args->column_groups, &begin, end);
        int is_safe = 1;
        for (rl_size tile = 0; is_safe && tile < b.tiles; tile++) {
            rl_pixel corner;
            rl_winograd_corner(&corner, &a->window, b.first + tile, 2, 4);
            is_safe = rl_has_low_contrast(a, args->influence, &corner);
        }
        if (is_safe) rl_winograd_2x4_block(a, &b);
        else rl_winograd_2x2_block(a, &b, 4, 0), rl_winograd_2x2_block(a, &b, 4, 2);
    }
    rl_swap_float_mode(&mode);
}
