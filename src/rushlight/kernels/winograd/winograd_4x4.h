/* Serves model files whose weights are laid out for F(4x4, 3x3), at the points 0, +-RL_NEAR, +-RL_FAR and infinity.

   F(4x4) lets a pixel's rounding reach outputs whose windows lack it. So each quarter of a tile is computed by F(2x2),
   from the 16 planes of the points 0, +-RL_NEAR and infinity. */
#include "kernels/winograd/winograd.h"

#define RL_NEAR 0.625f
#define RL_FAR 1.5f

typedef struct {
    rl_winograd layer;
    rl_size column_groups;
} rl_f32_winograd_4x4_args;

/* The factors with RL_FAR undo what the other two points brought into the weights. */
RL_FUNCTION void rl_spread_near(rl_vec *d, int step) {
    const float near2 = RL_NEAR * RL_NEAR, far2 = RL_FAR * RL_FAR;
    rl_vec d1 = d[step], d2 = d[2 * step];
    d[0] = rl_plus_times(d2, -near2, d[0]) * -far2;
    d[step] = rl_plus_times(d2, RL_NEAR, d1) * (near2 - far2);
    d[2 * step] = rl_plus_times(d2, -RL_NEAR, d1) * (near2 - far2);
    d[3 * step] = rl_plus_times(d[3 * step], -near2, d1);
}

RL_FUNCTION void rl_gather_near(rl_vec *m, int step) {
    m[0] += m[step] + m[2 * step];
    m[step] = rl_plus_times(m[3 * step], RL_NEAR, m[step] - m[2 * step]);
}

RL_INLINE rl_size rl_near_plane(int i) { return (i / 4 < 3 ? i / 4 : 5) * 6 + (i % 4 < 3 ? i % 4 : 5); }

RL_INLINE void rl_quarter_input(const rl_winograd *a, const rl_pixel *corner, float *planes) {
    const float *pixels[16];
    rl_winograd_pixels(a, corner, 4, 4, pixels);
    for (rl_size c = 0; c < a->channels; c += RL_LANES) {
        rl_size lanes = rl_least(a->channels - c, RL_LANES);
        rl_vec d[16];
        for (int i = 0; i < 16; i++) d[i] = rl_load_part(pixels[i] + c, lanes);
        for (int i = 0; i < 4; i++) rl_spread_near(d + i, 4);
        for (int i = 0; i < 4; i++) rl_spread_near(d + 4 * i, 1);
        for (int i = 0; i < 16; i++) rl_store_part(planes + rl_near_plane(i) * a->input_plane + c, d[i], lanes);
    }
}

RL_INLINE void rl_quarter_output(const rl_winograd *a, const rl_winograd_block *b, const rl_pixel *corner,
                                 const float *planes) {
    const rl_window *w = &a->window;
    const rl_epilogue *e = &a->epilogue;
    rl_vec low = rl_splat(rl_real_value(e->low)), high = rl_splat(rl_real_value(e->high));
    for (rl_size c = b->column; c < b->end_column; c += RL_LANES) {
        rl_size lanes = rl_least(b->end_column - c, RL_LANES);
        rl_vec m[16], bias = e->bias ? rl_load_part(e->bias + c, lanes) : rl_splat(0);
        for (int i = 0; i < 16; i++) m[i] = rl_load_part(planes + rl_near_plane(i) * a->output_plane + c, lanes);
        for (int i = 0; i < 4; i++) rl_gather_near(m + i, 4);
        for (int i = 0; i < 2; i++) rl_gather_near(m + 4 * i, 1);
        for (int i = 0; i < 4; i++) {
            rl_size y = corner->y + i / 2, x = corner->x + i % 2;
            if (y >= w->out_height || x >= w->out_width) continue;
            rl_size at = ((corner->image * w->out_height + y) * w->out_width + x) * a->columns + c;
            rl_vec sum = m[i / 2 * 4 + i % 2] + bias;
            if (e->residual) sum += rl_load_part(e->residual + at, lanes);
            rl_store_part(a->y + at, rl_clamp(sum, low, high), lanes);
            rl_activate(e, a->y + at, 1, lanes, 0);
        }
    }
}

RL_FUNCTION void rl_f32_winograd_4x4(const rl_f32_winograd_4x4_args *args, rl_size begin, rl_size end) {
    RL_ASSERT(args->layer.tile_block > 0 && args->column_groups > 0);
    const rl_winograd *a = &args->layer;
    rl_pixel corner;
    for (rl_winograd_block b; begin < end;) {
        rl_take_block(&b, a, args->column_groups, &begin, end);
        for (int quarter = 0; quarter < 4; quarter++) {
            for (rl_size tile = 0; tile < b.tiles; tile++) {
                rl_winograd_corner(&corner, &a->window, b.first + tile, 4, 4);
                corner.y += quarter & 2, corner.x += quarter % 2 * 2;
                rl_quarter_input(a, &corner, a->scratch + tile * a->channels);
            }
            float *products = a->scratch + 36 * a->input_plane;
            for (int i = 0; i < 16; i++) rl_winograd_products(a, &b, products, rl_near_plane(i), 1);
            for (rl_size tile = 0; tile < b.tiles; tile++) {
                rl_winograd_corner(&corner, &a->window, b.first + tile, 4, 4);
                corner.y += quarter & 2, corner.x += quarter % 2 * 2;
                rl_quarter_output(a, &b, &corner, products + tile * a->columns);
            }
        }
    }
}
