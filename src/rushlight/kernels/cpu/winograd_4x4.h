/* A 3x3 convolution of stride 1 by Winograd's F(4x4, 3x3): 36 products for each 4x4 tile of outputs, not 144.

   The polynomials are evaluated at 0, infinity, and plus and minus RL_NEAR and RL_FAR, which lose a few times less
   accuracy than the usual 1 and 2. There are at least RL_LANES channels and columns, so a last vector can step back. */
#include "cpu/winograd_blocks.h"

#define RL_NEAR 0.625f /* Model files depend on these. */
#define RL_FAR 1.5f
#define RL_MOST_TILES 64
#define RL_MOST_CONTRAST 16384.0f /* in sums of squares. A window that much fainter than its tile is off by 1e-4. */

typedef struct {
    rl_winograd layer;
    rl_size column_groups;
} rl_f32_winograd_4x4_args;

RL_INLINE rl_vec rl_plus_times(rl_vec sum, float factor, rl_vec x) { return rl_fma(rl_splat(factor), x, sum); }

RL_INLINE void rl_spread_six(rl_vec d[6]) {
    const float near2 = RL_NEAR * RL_NEAR, far2 = RL_FAR * RL_FAR;
    rl_vec near_even = rl_plus_times(d[4], -far2, d[2]), near_odd = rl_plus_times(d[3], -far2, d[1]);
    rl_vec far_even = rl_plus_times(d[4], -near2, d[2]), far_odd = rl_plus_times(d[3], -near2, d[1]);
    d[0] = rl_plus_times(rl_plus_times(d[4], -near2 - far2, d[2]), near2 * far2, d[0]);
    d[5] = rl_plus_times(rl_plus_times(d[5], -near2 - far2, d[3]), near2 * far2, d[1]);
    d[1] = rl_plus_times(near_even, RL_NEAR, near_odd), d[2] = rl_plus_times(near_even, -RL_NEAR, near_odd);
    d[3] = rl_plus_times(far_even, RL_FAR, far_odd), d[4] = rl_plus_times(far_even, -RL_FAR, far_odd);
}

RL_INLINE void rl_gather_six(rl_vec m[6]) {
    rl_vec near_even = m[1] + m[2], near_odd = m[1] - m[2], far_even = m[3] + m[4], far_odd = m[3] - m[4];
    m[0] += near_even + far_even;
    m[1] = rl_plus_times(near_odd * RL_NEAR, RL_FAR, far_odd);
    m[2] = rl_plus_times(near_even * (RL_NEAR * RL_NEAR), RL_FAR * RL_FAR, far_even);
    m[3] = rl_plus_times(rl_plus_times(m[5], RL_NEAR * RL_NEAR * RL_NEAR, near_odd), RL_FAR * RL_FAR * RL_FAR, far_odd);
}

/* Returns a sum of squares in which every input counts: each is a term of the first or the last result of some row. */
RL_FUNCTION float rl_spread_tile(const rl_winograd *a, const float *const *pixels, float *planes) {
    rl_size channels = a->channels, plane = a->input_plane;
    rl_vec down[6][6], d[6], squares = rl_splat(0);
    for (rl_size c = 0; c < channels; c += RL_LANES) {
        c = rl_least(c, channels - RL_LANES);
        for (int x = 0; x < 6; x++) {
            RL_UNROLL for (int y = 0; y < 6; y++) d[y] = rl_load(pixels[y * 6 + x] + c);
            rl_spread_six(d);
            RL_UNROLL for (int y = 0; y < 6; y++) down[y][x] = d[y];
        }
        for (int y = 0; y < 6; y++) {
            RL_UNROLL for (int x = 0; x < 6; x++) d[x] = down[y][x];
            rl_spread_six(d);
            RL_UNROLL for (int x = 0; x < 6; x++) rl_store(planes + (y * 6 + x) * plane + c, d[x]);
            squares += rl_fma(d[0], d[0], d[5] * d[5]);
        }
    }
    return rl_sum_lanes(squares);
}

/* A huge or NaN pixel spoils its whole tile. This gives a bit for each output whose own window is so much fainter
   than the tile that rounding would drown it. A window counts as no fainter than one pixel of ones. */
RL_INLINE unsigned rl_drowned_outputs(const rl_winograd *a, const float *const *pixels) {
    float squares[36], tile = 0;
    unsigned drowned = 0;
    for (int i = 0; i < 36; i++) {
        rl_vec sum = rl_splat(0);
        for (rl_size c = 0; c < a->channels; c += RL_LANES) {
            rl_vec x = rl_load(pixels[i] + rl_least(c, a->channels - RL_LANES));
            sum = rl_fma(x, x, sum);
        }
        tile += squares[i] = rl_sum_lanes(sum);
    }
    for (int i = 0; i < 16; i++) {
        float window = (float)a->channels;
        for (int tap = 0; tap < 9; tap++) window += squares[(i / 4 + tap / 3) * 6 + i % 4 + tap % 3];
        drowned |= (unsigned)(window == window && !(tile < RL_MOST_CONTRAST * window)) << i;
    }
    return drowned;
}

/* Writes up to `side` by `side` outputs. */
RL_FUNCTION void rl_gather_tile(const rl_winograd *a, const rl_winograd_block *b, const rl_pixel *corner,
                                const float *planes, rl_size side) {
    const rl_window *w = &a->window;
    const rl_epilogue *e = &a->epilogue;
    rl_size columns = a->columns, plane = a->output_plane, row_step = w->out_width * columns;
    rl_size first = (corner->image * w->out_height + corner->y) * row_step + corner->x * columns;
    rl_size height = rl_least(side, w->out_height - corner->y), width = rl_least(side, w->out_width - corner->x);
    const float *residual = e->residual;
    float *out = a->y;
    rl_vec down[4][6], m[6], low = rl_splat(rl_real_value(e->low)), high = rl_splat(rl_real_value(e->high));
    for (rl_size c = b->column, end = b->end_column; c < end; c += RL_LANES) {
        c = rl_least(c, end - RL_LANES);
        for (int x = 0; x < 6; x++) {
            RL_UNROLL for (int y = 0; y < 6; y++) m[y] = rl_load(planes + (y * 6 + x) * plane + c);
            rl_gather_six(m);
            RL_UNROLL for (int y = 0; y < 4; y++) down[y][x] = m[y];
        }
        rl_vec bias = e->bias ? rl_load(e->bias + c) : rl_splat(0);
        for (rl_size y = 0; y < height; y++) {
            RL_UNROLL for (int x = 0; x < 6; x++) m[x] = down[y][x];
            rl_gather_six(m);
            RL_UNROLL for (int x = 0; x < 4; x++) {
                if (x >= width) continue;
                rl_size at = first + y * row_step + x * columns + c;
                rl_vec sum = residual ? m[x] + bias + rl_load(residual + at) : m[x] + bias;
                rl_store(out + at, rl_clamp(sum, low, high));
            }
        }
    }
    for (rl_size y = 0; y < height; y++) {
        rl_activate(e, out + first + y * row_step + b->column, width, b->end_column - b->column, columns);
    }
}

/* Computes one output again, as the corner of a tile that holds nothing but its window. */
RL_INLINE void rl_redo_output(const rl_winograd *a, rl_winograd_block b, const rl_pixel *output) {
    const float *pixels[36];
    if (output->y >= a->window.out_height || output->x >= a->window.out_width) return;
    rl_winograd_pixels(a, output, 6, pixels);
    for (int i = 0; i < 36; i++) {
        if (i / 6 > 2 || i % 6 > 2) pixels[i] = a->zeros;
    }
    rl_spread_tile(a, pixels, a->scratch);
    b.tiles = 1;
    rl_gather_tile(a, &b, output, rl_winograd_products(a, &b, 36), 1);
}

RL_FUNCTION void rl_f32_winograd_4x4(const rl_f32_winograd_4x4_args *args, rl_size begin, rl_size end) {
    const rl_winograd *a = &args->layer;
    const float *pixels[36];
    uint16_t drowned[RL_MOST_TILES];
    rl_pixel corner;
    for (rl_winograd_block b; begin < end;) {
        rl_take_block(&b, a, args->column_groups, &begin, end);
        for (rl_size tile = 0; tile < b.tiles; tile++) {
            rl_winograd_corner(&corner, &a->window, b.first + tile, 4);
            rl_winograd_pixels(a, &corner, 6, pixels);
            float squares = rl_spread_tile(a, pixels, a->scratch + tile * a->channels);
            int is_calm = squares < RL_MOST_CONTRAST * (float)a->channels;
            drowned[tile] = is_calm ? 0 : (uint16_t)rl_drowned_outputs(a, pixels);
        }
        const float *products = rl_winograd_products(a, &b, 36);
        for (rl_size tile = 0; tile < b.tiles; tile++) {
            rl_winograd_corner(&corner, &a->window, b.first + tile, 4);
            rl_gather_tile(a, &b, &corner, products + tile * a->columns, 4);
        }
        for (rl_size i = 0; i < b.tiles * 16; i++) {
            if (!(drowned[i / 16] >> i % 16 & 1)) continue;
            rl_winograd_corner(&corner, &a->window, b.first + i / 16, 4);
            corner.y += i % 16 / 4, corner.x += i % 4;
            rl_redo_output(a, b, &corner);
        }
    }
}
