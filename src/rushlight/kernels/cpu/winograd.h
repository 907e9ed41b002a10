/* A 3x3 convolution of stride 1 by Winograd's F(2x2, 3x3): 16 products for each 2x2 tile of outputs, not 36.

   Larger tiles would save more. This one needs only additions, so it is as accurate as the direct sum, and an output
   depends on no input outside its own window. A unit of work is `tile_block` tiles. */
#include "cpu/gemm.h"

/* weights holds 16 packed [channels][columns] matrices, already transformed. y is dense with channels last.
   scratch holds 16 planes of `input_plane` floats, [tile][channel], then 16 of `output_plane`, [tile][column]. */
typedef struct {
    const float *x, *weights, *zeros; /* `channels` zeros, read in place of padding */
    float *y, *scratch;
    rl_size channels, columns, tiles, tile_block, input_plane, output_plane;
    rl_window window;
    rl_epilogue epilogue;
} rl_f32_winograd_args;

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

RL_INLINE void rl_winograd_input(const rl_f32_winograd_args *a, const rl_pixel *corner, float *planes) {
    const rl_window *w = &a->window;
    const float *pixels[16];
    for (int i = 0; i < 16; i++) {
        rl_size y = corner->y - w->pad_top + i / 4, x = corner->x - w->pad_left + i % 4;
        int inside = rl_inside(y, w->height) & rl_inside(x, w->width);
        pixels[i] = inside ? a->x + (corner->image * w->image_step + y * w->row_step + x * w->pixel_step) : a->zeros;
    }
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

RL_INLINE void rl_winograd_output(const rl_f32_winograd_args *a, const rl_pixel *corner, const float *planes) {
    const rl_window *w = &a->window;
    const rl_epilogue *e = &a->epilogue;
    rl_size columns = a->columns, plane = a->output_plane, row_step = w->out_width * columns;
    rl_size first = (corner->image * w->out_height + corner->y) * row_step + corner->x * columns;
    rl_size height = rl_least(2, w->out_height - corner->y), width = rl_least(2, w->out_width - corner->x);
    rl_vec low = rl_splat(rl_real_value(e->low)), high = rl_splat(rl_real_value(e->high));
    for (rl_size c = 0; c < columns; c += RL_LANES) {
        rl_size lanes = rl_least(columns - c, RL_LANES);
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
    rl_activate(e, a->y + first, height, width * columns, row_step);
}

RL_INLINE void rl_winograd_corner(rl_pixel *corner, const rl_window *w, rl_size tile) {
    rl_size across = rl_blocks(w->out_width, 2), down = rl_blocks(w->out_height, 2);
    corner->image = tile / across / down;
    corner->y = tile / across % down * 2;
    corner->x = tile % across * 2;
}

RL_FUNCTION void rl_f32_winograd(const rl_f32_winograd_args *a, rl_size begin, rl_size end) {
    rl_gemm g;
    g.x = a->scratch, g.x_step = g.depth = a->channels, g.x_batch = a->input_plane;
    g.y = a->scratch + 16 * a->input_plane, g.y_step = g.columns = a->columns, g.y_batch = a->output_plane;
    g.weights = a->weights, g.weights_batch = rl_blocks(a->columns, RL_PANEL) * a->channels * RL_PANEL;
    rl_plain_epilogue(&g.epilogue);
    rl_pixel corner;
    for (rl_size first = begin * a->tile_block; first < end * a->tile_block; first += a->tile_block) {
        g.rows = g.row_block = rl_least(a->tile_block, a->tiles - first);
        for (rl_size tile = 0; tile < g.rows; tile++) {
            rl_winograd_corner(&corner, &a->window, first + tile);
            rl_winograd_input(a, &corner, a->scratch + tile * a->channels);
        }
        rl_gemm_blocks(&g, NULL, NULL, 0, 16 * rl_blocks(a->columns, RL_COLUMN_BLOCK));
        for (rl_size tile = 0; tile < g.rows; tile++) {
            rl_winograd_corner(&corner, &a->window, first + tile);
            rl_winograd_output(a, &corner, g.y + tile * a->columns);
        }
    }
}
