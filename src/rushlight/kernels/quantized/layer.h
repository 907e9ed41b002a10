/* What the integer layers share: a walk over strips of rows, whose 32-bit sums are made and then finished. */
#include "kernels/gemm/gemm.h"
#include "kernels/quantized/qvalues.h"
#include "kernels/quantized/arm/windows.h"

#define RL_QUAD_BYTES (4 * RL_PANEL)
#define RL_STRIP_ROWS (RL_COMPACT ? RL_DOT_ROWS : 12 / RL_DOT_ROWS * RL_DOT_ROWS)

/* For each group: y = epilogue(scales * (offsets + x[rows][taps * depth] * weights) + quantized_residual).

   The rows are a window's output pixels or, if it has no taps, lie `pixel_step` apart. Groups lie side by side in x and
   in y. `offsets`, `scales` and the bias are filled out to whole panels. A unit of work is as in rl_gemm. */
typedef struct {
    const uint8_t *x, *padding; /* `depth` zero points, or a column block of them for a depthwise layer */
    const int8_t *weights;
    const int32_t *offsets;
    const float *scales;
    rl_size rows, columns, depth, row_block, y_step;
    rl_window window;
    rl_epilogue epilogue;
    const uint8_t *quantized_residual; /* laid out like y, or null */
    rl_real residual_scale;
    rl_size residual_zero;
    rl_result result;
} rl_int8_layer;

/* Some rows of one block of columns, on their way to y. */
typedef struct {
    rl_size row, rows, columns, at; /* `at` is its place in y */
    rl_size parameters;             /* where its offsets and scales are */
    const float *inverse_scales;    /* of all the results by column, or null if they have one */
    union { /* A result takes its sum's place on the way to a byte, which spares a microcontroller's stack. */
        _Alignas(RL_LANES * 4) int32_t sums[RL_STRIP_ROWS][RL_COLUMN_BLOCK];
        float results[RL_STRIP_ROWS * RL_COLUMN_BLOCK];
    };
} rl_int8_strip;

/* One unit of work, and the rows and taps of it that are at hand. */
typedef struct {
    const uint8_t *x;
    const int8_t *weights, *b;     /* of the unit, and of the taps at hand */
    const int32_t *start, *so_far; /* what the sums start from, and the same or `sums` for the taps at hand */
    int32_t *sums;
    rl_size group, column, end_row; /* `column` counts within the group */
    rl_size rows, taps, quads, tap_bytes, panel_step, so_far_step;
    uintptr_t prefetch, prefetch_step;
    const void *a[RL_MOST_TAPS * RL_DOT_ROWS];
    rl_int8_strip strip;
} rl_int8_unit;

RL_INLINE rl_size rl_count_taps(const rl_window *w) { return rl_most(w->taps_y * w->taps_x, 1); }

/* A column's weights among those from `b` on: in a product's panels, and in a depthwise layer's. */
RL_INLINE const int8_t *rl_quads_of(const rl_int8_unit *u, const int8_t *b, size_t column) {
    return b + column / RL_PANEL * u->panel_step + column % RL_PANEL * 4;
}

RL_INLINE const int8_t *rl_taps_of(const rl_int8_unit *u, const int8_t *b, size_t column) {
    return b + column / RL_PANEL * u->panel_step + column % RL_PANEL;
}

RL_INLINE rl_vec rl_inverse_scales(const rl_int8_layer *a, const rl_int8_strip *s, rl_size column) {
    if (s->inverse_scales) return rl_load(s->inverse_scales + s->parameters + column);
    return rl_splat(rl_real_value(a->result.inverse_scale));
}

/* A panel has `tap_bytes` of weights for each tap. */
RL_FUNCTION void rl_find_unit(rl_int8_unit *u, const rl_int8_layer *a, rl_size unit, rl_size tap_bytes) {
    RL_ASSERT(a->rows > 0 && a->columns > 0 && a->depth > 0 && a->row_block > 0);
    RL_ASSERT(!a->window.taps_y || (rl_slides(&a->window) && a->padding));
    rl_int8_strip *s = &u->strip;
    rl_size column_blocks = rl_blocks(a->columns, RL_COLUMN_BLOCK), row_blocks = rl_blocks(a->rows, a->row_block);
    u->group = unit / column_blocks / row_blocks, u->column = unit % column_blocks * RL_COLUMN_BLOCK;
    s->columns = rl_least(RL_COLUMN_BLOCK, a->columns - u->column), s->inverse_scales = NULL;
    s->row = unit / column_blocks % row_blocks * a->row_block, u->end_row = rl_least(s->row + a->row_block, a->rows);
    s->parameters = u->group * rl_blocks(a->columns, RL_PANEL) * RL_PANEL + u->column;
    u->tap_bytes = tap_bytes, u->panel_step = rl_count_taps(&a->window) * tap_bytes;
    u->weights = a->weights + s->parameters / RL_PANEL * u->panel_step;
    u->x = a->x + u->group * a->depth, u->start = a->offsets + s->parameters;
}

typedef void rl_row_summer(rl_int8_unit *u); /* of up to RL_DOT_ROWS rows */
typedef int rl_strip_finisher(const rl_int8_layer *a, rl_int8_strip *s);

/* A microcontroller lays results over inputs, and relies on this order of reading and writing: see sweeps.py. */
RL_FUNCTION int rl_walk_unit(const rl_int8_layer *a, rl_int8_unit *u, rl_row_summer *sum, rl_strip_finisher *finish) {
    const rl_window *w = &a->window;
    rl_int8_strip *s = &u->strip;
    rl_size taps = rl_count_taps(w), located_at = -1;
    rl_taps located;
    located.count = 0;
    rl_pixel first = {0, 0, 0};
    if (w->taps_y) rl_find_pixel(&first, w, s->row);
    int status = RL_OK;
    for (; s->row < u->end_row && !status; s->row += RL_STRIP_ROWS) {
        s->rows = rl_least(RL_STRIP_ROWS, u->end_row - s->row);
        s->at = s->row * a->y_step + u->group * a->columns + u->column;
        for (rl_size row = 0; row < (RL_COMPACT ? 1 : s->rows); row += RL_DOT_ROWS) {
            u->rows = rl_least(RL_DOT_ROWS, s->rows - row), u->sums = s->sums[row];
            rl_pixel pixel = {0, 0, 0};
            for (rl_size tap = 0; tap < taps; tap += RL_MOST_TAPS) {
                u->taps = rl_least(RL_MOST_TAPS, taps - tap), u->b = u->weights + tap * u->tap_bytes;
                u->so_far = tap ? u->sums : u->start, u->so_far_step = tap ? RL_COLUMN_BLOCK : 0;
                if (w->taps_y) {
                    if (located_at != tap) rl_locate_taps(&located, w, located_at = tap, u->taps);
                    pixel.image = first.image, pixel.y = first.y, pixel.x = first.x;
                    rl_point_at_tile(u->a, u->rows, w, &located, u->x, a->padding, &pixel);
                } else {
                    for (int i = 0; i < RL_DOT_ROWS; i++)
                        u->a[i] = u->x + (s->row + row + rl_least(i, u->rows - 1)) * w->pixel_step;
                }
                sum(u);
            }
            first.image = pixel.image, first.y = pixel.y, first.x = pixel.x;
        }
        status = finish(a, s);
    }
    return status;
}
