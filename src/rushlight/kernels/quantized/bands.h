/* Integer convolutions of images or volumes in one group, on inputs whose scale was settled at build time.
   A unit of work is RL_COLUMN_BLOCK columns of `band` pairs of output rows, in one plane. The bands count first. */
#include "kernels/common/planes.h"
#include "kernels/quantized/product.h"

/* The layer's rows are the pixels of all planes, and its weights hold the taps of all planes. */
typedef struct {
    rl_int8_layer layer;
    rl_planes planes;
    const float *inverse_scales; /* of the results by column, or null if they have one */
    rl_size band, has_headroom;
} rl_int8_banded_layer;

/* Neighbouring units of one plane and one block of columns. `plane` counts through all the volumes. */
typedef struct {
    rl_size units, column, plane, top, bottom;
} rl_int8_band;

RL_INLINE rl_size rl_count_planes(const rl_int8_layer *a) {
    return a->rows / (a->window.out_height * a->window.out_width);
}

RL_FUNCTION void rl_find_band(rl_int8_band *b, const rl_int8_banded_layer *a, rl_size unit, rl_size end) {
    RL_ASSERT(a->band > 0 && rl_slides(&a->layer.window) && rl_count_planes(&a->layer) > 0);
    rl_size height = a->layer.window.out_height, bands = rl_blocks(height, 2 * a->band);
    rl_size planes = rl_count_planes(&a->layer);
    b->units = rl_least(end - unit, bands - unit % bands);
    b->column = unit / bands / planes * RL_COLUMN_BLOCK, b->plane = unit / bands % planes;
    b->top = unit % bands * 2 * a->band, b->bottom = rl_least(b->top + b->units * 2 * a->band, height);
}

/* The input plane under one tap of an output plane, or null if that is padding. */
RL_INLINE const uint8_t *rl_plane_under(const rl_int8_banded_layer *a, rl_size plane, rl_size tap) {
    const rl_planes *p = &a->planes;
    rl_size z = plane % p->out_planes * p->stride_z - p->pad_front + tap * p->dilation_z;
    if (!rl_inside(z, p->planes)) return NULL;
    return a->layer.x + (plane / p->out_planes * a->layer.window.image_step + z * p->plane_step);
}

typedef struct {
    rl_int8_unit unit;
    const rl_int8_banded_layer *a;
    rl_size plane;
} rl_volume_unit;

/* The unit points at its taps in the first plane of x. They are moved to each plane of the window in turn. */
RL_FUNCTION void rl_dot_planes(rl_int8_unit *u) {
    const rl_volume_unit *v = (const rl_volume_unit *)u;
    const rl_int8_layer *layer = &v->a->layer;
    const rl_size count = u->taps * RL_DOT_ROWS, plane_bytes = rl_count_taps(&layer->window) * u->tap_bytes;
    const uint8_t *taps[RL_MOST_TAPS * RL_DOT_ROWS], *padding = layer->padding;
    for (rl_size i = 0; i < count; i++) taps[i] = u->a[i];
    for (rl_size tap = 0; tap < v->a->planes.taps_z; tap++, u->b += plane_bytes) {
        const uint8_t *plane = rl_plane_under(v->a, v->plane, tap);
        for (rl_size i = 0; i < count; i++) u->a[i] = plane && taps[i] != padding ? plane + (taps[i] - u->x) : padding;
        (v->a->has_headroom ? rl_dot_in_fours : rl_dot_alone)(u);
        u->so_far = u->sums, u->so_far_step = RL_COLUMN_BLOCK;
    }
}

RL_FUNCTION int rl_multiply_bands(const rl_int8_banded_layer *a, rl_size begin, rl_size end) {
    const rl_planes *p = &a->planes;
    const int is_flat = p->planes == 1 && p->out_planes == 1 && p->taps_z == 1 && p->pad_front == 0;
    rl_int8_layer layer;
    rl_copy_words(&layer, &a->layer, sizeof layer);
    if (!is_flat) layer.window.image_step = 0;
    rl_row_summer *sum = !is_flat ? rl_dot_planes : a->has_headroom ? rl_dot_in_fours : rl_dot_alone;
    int32_t start[RL_COLUMN_BLOCK];
    rl_volume_unit v;
    rl_int8_unit *u = &v.unit;
    int status = RL_OK;
    for (rl_int8_band b; begin < end && !status; begin += b.units) {
        rl_find_band(&b, a, begin, end);
        rl_find_dot_unit(u, &layer, b.column / RL_COLUMN_BLOCK);
        u->panel_step *= p->taps_z, u->weights = layer.weights + b.column / RL_PANEL * u->panel_step;
        u->strip.inverse_scales = a->inverse_scales, v.a = a, v.plane = b.plane;
        if (RL_DOT_BIAS) rl_undo_dot_bias(u, start), u->start = start;
        const rl_size width = layer.window.out_width, above = b.plane * layer.window.out_height;
        u->strip.row = (above + b.top) * width, u->end_row = (above + b.bottom) * width;
        status = rl_walk_unit(&layer, u, sum, rl_finisher_of(&layer, a->inverse_scales));
    }
    return status;
}

typedef struct {
    rl_int8_banded_layer banded;
} rl_int8_product_3d_args;

RL_FUNCTION int rl_int8_product_3d(const rl_int8_product_3d_args *a, rl_size begin, rl_size end) {
    return rl_multiply_bands(&a->banded, begin, end);
}
