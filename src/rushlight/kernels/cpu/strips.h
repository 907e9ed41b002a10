/* A layer, a depthwise 3x3 convolution and a 1x1 convolution, a row of pixels at a time. The two wide tensors between
   them are never whole: three rows of the first and one of the second stay in cache.

   A unit of work is one output row. A range starts by making the rows that it shares with the one before it. */
#include "cpu/convolution.h"
#include "cpu/depthwise_3x3.h"
#include "cpu/matmul.h"

/* Each has its own kernel's arguments, less the two tensors. `first` has no taps if it is 1x1. There are no groups,
   `first` has no residual, and `middle` no dilation. scratch has those four rows, each `row_step` of `middle` long. */
typedef struct {
    rl_f32_convolution_args first;
    rl_f32_depthwise_3x3_args middle;
    rl_f32_matmul_args last;
    float *scratch;
} rl_f32_strips_args;

/* `g` is a copy of a whole product. It becomes `count` of its rows, which have the given places. */
RL_INLINE void rl_multiply_rows(rl_gemm *g, const float *x, float *y, rl_size count, const rl_window *window,
                                const float *zeros) {
    g->x = x, g->y = y, g->rows = g->row_block = count;
    rl_gemm_blocks(g, window, zeros, 0, rl_blocks(g->columns, RL_COLUMN_BLOCK));
}

RL_FUNCTION void rl_f32_strips(const rl_f32_strips_args *a, rl_size begin, rl_size end) {
    const rl_window *w = &a->middle.window, *outer = &a->first.window;
    const rl_gemm *whole_first = &a->first.gemm, *whole_last = &a->last.gemm;
    rl_gemm first, last;
    rl_window one_row;
    rl_copy_words(&first, whole_first, sizeof first), rl_copy_words(&last, whole_last, sizeof last);
    rl_copy_words(&one_row, outer, sizeof one_row);
    float *narrowed = a->scratch + 3 * w->row_step;
    rl_size held[3] = {-1, -1, -1}; /* which row of all images each place has */

    for (rl_size row = begin; row < end; row++) {
        rl_size image = row / w->out_height, source = row % w->out_height * w->stride_y - w->pad_top;
        rl_band band;
        for (int i = 0; i < 3; i++, source++) {
            rl_size wanted = image * w->height + source, place = (rl_size)((size_t)source % 3);
            float *wide = rl_inside(source, w->height) ? a->scratch + place * w->row_step : NULL;
            rl_set_band_row(&band, i, wide, w->pixel_step, a->middle.zeros);
            if (!wide || held[place] == wanted) continue;
            held[place] = wanted, one_row.pad_top = outer->pad_top - source * outer->stride_y;
            rl_size at = outer->taps_y ? image * outer->image_step : wanted * w->width * first.x_step;
            rl_multiply_rows(&first, whole_first->x + at, wide, w->width, outer->taps_y ? &one_row : NULL, a->first.zeros);
        }
        rl_depthwise_3x3_row(&a->middle, &band, narrowed);
        rl_size at = row * w->out_width * last.y_step;
        last.epilogue.residual = whole_last->epilogue.residual ? whole_last->epilogue.residual + at : NULL;
        rl_multiply_rows(&last, narrowed, whole_last->y + at, w->out_width, NULL, NULL);
    }
}
