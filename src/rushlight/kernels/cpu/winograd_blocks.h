/* What Winograd's convolutions share. A square tile of outputs is `side` long, and its inputs are 2 longer. They are
   spread over that many squared planes, each plane is one matrix product, and the results are gathered again.
   A unit of work is one of the `column_groups` of `tile_block` tiles. */
#include "cpu/gemm.h"

/* weights holds a packed [channels][columns] matrix for each plane, already transformed. y is dense with channels last.
   scratch holds the planes of `input_plane` floats, [tile][channel], then those of `output_plane`, [tile][column]. */
typedef struct {
    const float *x, *weights, *zeros; /* `channels` zeros, read in place of padding */
    float *y, *scratch;
    rl_size channels, columns, tiles, tile_block, input_plane, output_plane;
    rl_window window;
    rl_epilogue epilogue;
} rl_winograd;

RL_INLINE void rl_winograd_pixels(const rl_winograd *a, const rl_pixel *corner, int length, const float **pixels) {
    const rl_window *w = &a->window;
    for (rl_size y = corner->y - w->pad_top, last_y = y + length; y < last_y; y++) {
        for (rl_size x = corner->x - w->pad_left, last_x = x + length; x < last_x; x++) {
            int inside = rl_inside(y, w->height) & rl_inside(x, w->width);
            *pixels++ =
                inside ? a->x + (corner->image * w->image_step + y * w->row_step + x * w->pixel_step) : a->zeros;
        }
    }
}

RL_INLINE void rl_winograd_corner(rl_pixel *corner, const rl_window *w, rl_size tile, int side) {
    rl_size across = rl_blocks(w->out_width, side), down = rl_blocks(w->out_height, side);
    corner->image = tile / across / down;
    corner->y = tile / across % down * side;
    corner->x = tile % across * side;
}

/* As many units of a range as have the same tiles, which are then spread only once. */
typedef struct {
    rl_size first, tiles, column, end_column;
} rl_winograd_block;

RL_INLINE void rl_take_block(rl_winograd_block *b, const rl_winograd *a, rl_size groups, rl_size *unit, rl_size end) {
    rl_size group = *unit % groups, end_group = rl_least(groups, group + end - *unit);
    rl_size width = a->columns / RL_COLUMN_BLOCK / groups * RL_COLUMN_BLOCK; /* The last group has the rest too. */
    b->first = *unit / groups * a->tile_block, b->tiles = rl_least(a->tile_block, a->tiles - b->first);
    b->column = group * width, b->end_column = end_group == groups ? a->columns : end_group * width;
    *unit += end_group - group;
}

/* Multiplies the block in every plane, and returns where the results are. */
RL_FUNCTION const float *rl_winograd_products(const rl_winograd *a, const rl_winograd_block *b, int planes) {
    float *products = a->scratch + planes * a->input_plane;
    rl_gemm g;
    g.x = a->scratch, g.x_step = g.depth = a->channels, g.x_batch = a->input_plane;
    g.y = products + b->column, g.y_step = a->columns, g.y_batch = a->output_plane;
    g.weights = a->weights + b->column * a->channels;
    g.weights_batch = rl_blocks(a->columns, RL_PANEL) * a->channels * RL_PANEL;
    g.rows = g.row_block = b->tiles, g.columns = b->end_column - b->column;
    rl_plain_epilogue(&g.epilogue);
    rl_gemm_blocks(&g, NULL, NULL, 0, planes * rl_blocks(g.columns, RL_COLUMN_BLOCK));
    return products;
}
