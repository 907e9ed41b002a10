/* A 3x3 convolution of stride 1 by Winograd's F(2x2, 3x3): 16 products for each 2x2 tile of outputs, not 36.
   It needs only additions, so it is as accurate as the direct sum, and an output depends on its own window alone. */
#include "kernels/winograd/winograd_blocks.h"

RL_FUNCTION void rl_winograd_input(const rl_winograd *a, const rl_pixel *corner, float *planes) {
    const float *pixels[16];
    rl_winograd_pixels(a, corner, 4, 4, pixels);
    rl_size channels = a->channels, plane = a->input_plane;
    for (int y = 0; y < 4; y++, planes += 4 * plane) {
        const float *const *first = pixels + 4 * rl_leading_row(y), *const *second = pixels + 4 * rl_trailing_row(y);
        float sign = y == 1 ? 1.0f : -1.0f;
        for (rl_size c = 0; c < channels; c += RL_LANES) {
            rl_size lanes = rl_least(channels - c, RL_LANES);
            rl_vec d[4];
            RL_UNROLL for (int x = 0; x < 4; x++)
                d[x] = rl_plus_times(rl_load_part(first[x] + c, lanes), sign, rl_load_part(second[x] + c, lanes));
            rl_vec spread[4] = {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]};
            RL_UNROLL for (int x = 0; x < 4; x++) rl_store_part(planes + x * plane + c, spread[x], lanes);
        }
    }
}

RL_FUNCTION void rl_winograd_output(const rl_winograd *a, const rl_winograd_block *b, const rl_pixel *corner,
                                    const float *planes) {
    const rl_window *w = &a->window;
    const rl_epilogue *e = &a->epilogue;
    const float *bias = e->bias, *residual = e->residual;
    float *out = a->y;
    rl_size columns = a->columns, plane = a->output_plane, width = rl_least(2, w->out_width - corner->x);
    rl_vec low = rl_splat(rl_real_value(e->low)), high = rl_splat(rl_real_value(e->high));
    for (int y = 0; y < 2 && corner->y + y < w->out_height; y++, planes += 4 * plane) {
        rl_size first = ((corner->image * w->out_height + corner->y + y) * w->out_width + corner->x) * columns;
        for (rl_size c = b->column, end = b->end_column; c < end; c += RL_LANES) {
            rl_size lanes = rl_least(end - c, RL_LANES);
            rl_vec m[4], shift = bias ? rl_load_part(bias + c, lanes) : rl_splat(0);
            RL_UNROLL for (int x = 0; x < 4; x++) {
                const float *from = planes + x * plane + c;
                rl_vec others = rl_load_part(from + 4 * plane, lanes) + rl_load_part(from + 8 * plane, lanes);
                m[x] = rl_plus_times(rl_load_part(from, lanes), y ? -1.0f : 1.0f, others);
            }
            rl_vec pair[2] = {m[0] + (m[1] + m[2]) + shift, m[1] - (m[2] + m[3]) + shift};
            RL_UNROLL for (int x = 0; x < 2; x++) {
                if (x >= width) continue;
                rl_size at = first + x * columns + c;
                if (residual) pair[x] += rl_load_part(residual + at, lanes);
                rl_store_part(out + at, rl_clamp(pair[x], low, high), lanes);
            }
        }
        rl_activate(e, out + first + b->column, width, b->end_column - b->column, columns);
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
