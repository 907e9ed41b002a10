/* What the integer layers share: a walk over strips of rows, whose 32-bit sums are made and then finished. */
#include "kernels/gemm/gemm.h"
#include "kernels/quantized/qvalues.h"
#include "kernels/quantized/dot.h"

/* For each group: y = epilogue(scales * (offsets + x[rows][taps * depth] * weights) + quantized_residual).

   The rows are a window's output pixels or, if it has no taps, lie `pixel_step` apart. Groups lie side by side in x and
   in y. `offsets` and `scales` are filled out to whole panels. A unit of work is as in rl_gemm. */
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

/* One unit of work, and the strip of it that is at hand. */
typedef struct {
    const uint8_t *x;
    const int8_t *weights, *b;       /* of the unit, and of the taps at hand */
    const int32_t *start, *so_far;   /* what the sums start from, and the same or `sums` for the taps at hand */
    rl_size group, column, columns;  /* `column` counts within the group */
    rl_size parameters;              /* where its offsets and scales are */
    rl_size row, rows, end_row, at;  /* `at` is the strip's place in y */
    rl_size taps, quads, tap_bytes, panel_step, so_far_step;
    uintptr_t prefetch, prefetch_step;
    const void *a[RL_MOST_TAPS * RL_DOT_ROWS];
    union { /* A result takes its sum's place on the way to a byte, which spares a microcontroller's stack. */
        _Alignas(RL_LANES * 4) int32_t sums[RL_DOT_ROWS][RL_COLUMN_BLOCK];
        float results[RL_DOT_ROWS * RL_COLUMN_BLOCK];
    };
} rl_int8_strip;

RL_INLINE rl_size rl_count_taps(const rl_window *w) { return rl_most(w->taps_y * w->taps_x, 1); }

/* A panel has `tap_bytes` of weights for each tap. */
RL_FUNCTION void rl_find_unit(rl_int8_strip *s, const rl_int8_layer *a, rl_size unit, rl_size tap_bytes) {
    RL_ASSERT(a->rows > 0 && a->columns > 0 && a->depth > 0 && a->row_block > 0);
    RL_ASSERT(!a->window.taps_y || (rl_slides(&a->window) && a->padding));
    rl_size column_blocks = rl_blocks(a->columns, RL_COLUMN_BLOCK), row_blocks = rl_blocks(a->rows, a->row_block);
    s->group = unit / column_blocks / row_blocks, s->column = unit % column_blocks * RL_COLUMN_BLOCK;
    s->columns = rl_least(RL_COLUMN_BLOCK, a->columns - s->column);
    s->row = unit / column_blocks % row_blocks * a->row_block, s->end_row = rl_least(s->row + a->row_block, a->rows);
    s->parameters = s->group * rl_blocks(a->columns, RL_PANEL) * RL_PANEL + s->column;
    s->tap_bytes = tap_bytes, s->panel_step = rl_count_taps(&a->window) * tap_bytes;
    s->weights = a->weights + s->parameters / RL_PANEL * s->panel_step;
    s->x = a->x + s->group * a->depth, s->start = a->offsets + s->parameters;
}

typedef void rl_strip_summer(rl_int8_strip *s);
typedef int rl_strip_finisher(const rl_int8_layer *a, rl_int8_strip *s);

RL_FUNCTION int rl_walk_unit(const rl_int8_layer *a, rl_int8_strip *s, rl_strip_summer *sum,
                             rl_strip_finisher *finish) {
    const rl_window *w = &a->window;
    rl_size taps = rl_count_taps(w), located_at = -1;
    rl_taps located;
    located.count = 0;
    rl_pixel first = {0, 0, 0};
    if (w->taps_y) rl_find_pixel(&first, w, s->row);
    int status = RL_OK;
    for (; s->row < s->end_row && !status; s->row += RL_DOT_ROWS) {
        s->rows = rl_least(RL_DOT_ROWS, s->end_row - s->row);
        s->at = s->row * a->y_step + s->group * a->columns + s->column;
        rl_pixel pixel = {0, 0, 0};
        for (rl_size tap = 0; tap < taps; tap += RL_MOST_TAPS) {
            s->taps = rl_least(RL_MOST_TAPS, taps - tap), s->b = s->weights + tap * s->tap_bytes;
            s->so_far = tap ? s->sums[0] : s->start, s->so_far_step = tap ? RL_COLUMN_BLOCK : 0;
            if (w->taps_y) {
                if (located_at != tap) rl_locate_taps(&located, w, located_at = tap, s->taps);
                pixel.image = first.image, pixel.y = first.y, pixel.x = first.x;
                rl_point_at_windows(s->a, RL_DOT_ROWS, s->rows, w, &located, s->x, 1, a->padding, &pixel);
            } else {
                for (int i = 0; i < RL_DOT_ROWS; i++)
                    s->a[i] = s->x + (s->row + rl_least(i, s->rows - 1)) * w->pixel_step;
            }
            sum(s);
        }
        first.image = pixel.image, first.y = pixel.y, first.x = pixel.x;
        status = finish(a, s);
    }
    return status;
}
