/* A 3x3 convolution of stride 1 by Winograd's F(2x2, 3x3): 16 products for each 2x2 tile of outputs, not 36.
   It needs only additions, so it is as accurate as the direct sum, and an output depends on its own window alone. */
#include "kernels/winograd/winograd_blocks.h"

RL_INLINE void rl_winograd_spread(rl_vec *d, int step) {
    rl_vec d1 = d[step], d2 = d[2 * step];
    d[0] -= d2;
    d[step] = d1 + d2;
    d[2 * step] = d2 - d1;
    d[3 * step] = d1 - d[3 * step];
}

RL_INLINE void rl_winograd_gather(rl_vec *m, int step) {
    m[0] += m[step] + m[2 * step];
    m[step] -= m[2 * step] + m[3 * step];
}

RL_INLINE void rl_winograd_input(const rl_winograd *a, const rl_pixel *corner, float *planes) {
    const float *pixels[16];
    rl_winograd_pixels(a, corner, 4, 4, pixels);
    rl_size channels = a->channels, plane = a->input_plane;
    for (rl_size c = 0; c < channels; c += RL_LANES) {
        rl_size lanes = rl_least(channels - c, RL_LANES);
        rl_vec d[16];
        RL_UNROLL for (int i = 0; i < 16; i++) d[i] = rl_load_part(pixels[i] + c, lanes);
        RL_UNROLL for (int i = 0; i < 4; i++) rl_winograd_spread(d + i, 4);
        RL_UNROLL for (int i = 0; i < 4; i++) rl_winograd_spread(d + 4 * i, 1);
        RL_UNROLL for (int i = 0; i < 16; i++) rl_store_part(planes + i * plane + c, d[i], lanes);
    }
}

RL_INLINE void rl_winograd_output(const rl_winograd *a, const rl_winograd_block *b, const rl_pixel *corner,
                                  const float *planes) {
    const rl_window *w = &a->window;
    const rl_epilogue *e = &a->epilogue;
    rl_size columns = a->columns, plane = a->output_plane, row_step = w->out_width * columns;
    rl_size first = (corner->image * w->out_height + corner->y) * row_step + corner->x * columns;
    rl_size height = rl_least(2, w->out_height - corner->y), width = rl_least(2, w->out_width - corner->x);
    rl_vec low = rl_splat(rl_real_value(e->low)), high = rl_splat(rl_real_value(e->high));
    for (rl_size c = b->column, end = b->end_column; c < end; c += RL_LANES) {
        rl_size lanes = rl_least(end - c, RL_LANES);
        rl_vec m[16], bias = e->bias ? rl_load_part(e->bias + c, lanes) : rl_splat(0);
        RL_UNROLL for (int i = 0; i < 16; i++) m[i] = rl_load_part(planes + i * plane + c, lanes);
        RL_UNROLL for (int i = 0; i < 4; i++) rl_winograd_gather(m + i, 4);
        RL_UNROLL for (int i = 0; i < 2; i++) rl_winograd_gather(m + 4 * i, 1);
        RL_UNROLL for (int i = 0; i < 4; i++) {
            if (i / 2 >= height || i % 2 >= width) continue;
            rl_size at = first + i / 2 * row_step + i % 2 * columns + c;
            rl_vec sum = m[i / 2 * 4 + i % 2] + bias;
            if (e->residual) sum += rl_load_part(e->residual + at, lanes);
            rl_store_part(a->y + at, rl_clamp(sum, low, high), lanes);
        }
    }
    for (rl_size y = 0; y < height; y++) {
        rl_activate(e, a->y + first + y * row_step + b->column, width, b->end_column - b->column, columns);
    }
}

/* The two columns of outputs from `across` on, in each of a block's tiles of 2 by `width`. */
RL_FUNCTION void rl_winograd_2x2_block(const rl_winograd *a, const rl_winograd_block *b, rl_size width,
                                       rl_size across) {
    rl_pixel corner;
    for (rl_size tile = 0; tile < b->tiles; tile++) {
        rl_winograd_corner(&corner, &a->window, b->first + tile, 2, width), corner.x += across;
        rl_winograd_input(a, &corner, a->scratch + tile * a->channels);
    }
    float *products = a->scratch + 16 * a->input_plane;
    rl_winograd_products(a, b, products, 0, 16);
    for (rl_size tile = 0; tile < b->tiles; tile++) {
        rl_winograd_corner(&corner, &a->window, b->first + tile, 2, width), corner.x += across;
        if (corner.x < a->window.out_width) rl_winograd_output(a, b, &corner, products + tile * a->columns);
    }
}

RL_FUNCTION void rl_winograd_2x2(const rl_winograd *a, rl_size groups, rl_size begin, rl_size end) {
    RL_ASSERT(a->tile_block > 0 && groups > 0 && groups <= rl_most(a->columns / RL_NARROWEST_GROUP, 1));
    size_t mode = rl_flush_subnormals();
    for (rl_winograd_block b; begin < end;) {
        rl_take_block(&b, a, groups, &begin, end);
        rl_winograd_2x2_block(a, &b, 2, 0);
    }
    rl_swap_float_mode(&mode);
}

typedef struct {
    rl_winograd layer;
    rl_size column_groups;
} rl_f32_winograd_2x2_args;

RL_FUNCTION void rl_f32_winograd_2x2(const rl_f32_winograd_2x2_args *a, rl_size begin, rl_size end) {
    rl_winograd_2x2(&a->layer, a->column_groups, begin, end);
}

/* With one group of columns. */
typedef struct {
    rl_winograd layer;
} rl_f32_winograd_args;

RL_FUNCTION void rl_f32_winograd(const rl_f32_winograd_args *a, rl_size begin, rl_size end) {
    rl_winograd_2x2(&a->layer, 1, begin, end);
}
