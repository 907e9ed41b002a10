/* What Winograd's convolutions share. The inputs of a tile are 2 taller and wider than its outputs. They are spread
   over as many planes as there are of them, each plane is one matrix product, and the results are gathered again.
   A unit of work is one of the `column_groups` of `tile_block` tiles. */
#include "kernels/gemm/gemm.h"

#define RL_NARROWEST_GROUP (RL_PANEL > 32 ? RL_PANEL : 32) /* of columns */

/* weights holds a packed [channels][columns] matrix for each plane, already transformed. y is dense with channels last.
   scratch holds the planes of `input_plane` floats, [tile][channel], then those of `output_plane`, [tile][column]. */
typedef struct {
    const float *x, *weights, *zeros; /* `channels` zeros, read in place of padding */
    float *y, *scratch;
    rl_size channels, columns, tiles, tile_block, input_plane, output_plane;
    rl_window window;
    rl_epilogue epilogue;
} rl_winograd;

RL_INLINE rl_vec rl_plus_times(rl_vec sum, float factor, rl_vec x) { return rl_fma(rl_splat(factor), x, sum); }

/* The rows of F(2, 3) are 0 - 2, 1 + 2, 2 - 1 and 1 - 3. */
RL_INLINE int rl_leading_row(int row) { return row < 3 ? row : 1; }
RL_INLINE int rl_trailing_row(int row) { return row < 2 ? 2 : 2 * row - 3; }

RL_FUNCTION void rl_winograd_pixels(const rl_winograd *a, const rl_pixel *corner, int height, int width,
                                    const float **pixels) {
    const rl_window *w = &a->window;
    for (rl_size y = corner->y - w->pad_top, last_y = y + height; y < last_y; y++) {
        for (rl_size x = corner->x - w->pad_left, last_x = x + width; x < last_x; x++) {
            int inside = rl_inside(y, w->height) & rl_inside(x, w->width);
            *pixels++ =
                inside ? a->x + (corner->image * w->image_step + y * w->row_step + x * w->pixel_step) : a->zeros;
        }
    }
}

RL_FUNCTION void rl_winograd_corner(rl_pixel *corner, const rl_window *w, rl_size tile, rl_size height, rl_size width) {
    rl_size across = rl_blocks(w->out_width, width), down = rl_blocks(w->out_height, height);
    corner->image = tile / across / down;
    corner->y = tile / across % down * height;
    corner->x = tile % across * width;
}

/* As many units of a range as have the same tiles, which are then spread only once. */
typedef struct {
    rl_size first, tiles, column, end_column;
} rl_winograd_block;

RL_INLINE void rl_take_block(rl_winograd_block *b, const rl_winograd *a, rl_size groups, rl_size *unit, rl_size end) {
    rl_size group = *unit % groups, end_group = rl_least(groups, group + end - *unit);
    rl_size widths = a->columns / RL_NARROWEST_GROUP, width = widths / groups, wider = widths % groups;
    b->first = *unit / groups * a->tile_block, b->tiles = rl_least(a->tile_block, a->tiles - b->first);
    b->column = (group * width + rl_least(group, wider)) * RL_NARROWEST_GROUP;
    b->end_column = (end_group * width + rl_least(end_group, wider)) * RL_NARROWEST_GROUP;
    if (end_group == groups) b->end_column = a->columns;
    *unit += end_group - group;
}

/* Multiplies the block in so many `planes` from the `first` on. */
RL_FUNCTION void rl_winograd_products(const rl_winograd *a, const rl_winograd_block *b, float *products, rl_size first,
                                      rl_size planes) {
    rl_gemm g;
    g.x = a->scratch, g.x_step = g.depth = a->channels, g.x_batch = a->input_plane;
    g.y = products + b->column, g.y_step = a->columns, g.y_batch = a->output_plane;
    g.weights = a->weights + b->column * a->channels;
    g.weights_batch = rl_blocks(a->columns, RL_PANEL) * a->channels * RL_PANEL;
    g.rows = g.row_block = b->tiles, g.columns = b->end_column - b->column;
    rl_plain_epilogue(&g.epilogue);
    rl_size units = rl_blocks(g.columns, RL_COLUMN_BLOCK);
    rl_gemm_blocks(&g, NULL, NULL, first * units, (first + planes) * units);
}
