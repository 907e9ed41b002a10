/* A layer, a depthwise 3x3 convolution and a 1x1 convolution, a row of pixels at a time. The two wide tensors between
   them are never whole: three rows of the first and one of the second stay in cache.

   A unit of work is one output row. A range starts by making the rows that it shares with the one before it. */
#include "kernels/convolution/convolution.h"
#include "kernels/depthwise/depthwise_3x3.h"
#include "kernels/gemm/matmul.h"

/* Each has its own kernel's arguments, less the two tensors. `first` has no taps if it is 1x1. There are no groups,
   `first` has no residual, and `middle` no dilation. scratch has those four rows, each `row_step` of `middle` long. */
typedef struct {
    rl_f32_convolution_args first;
    rl_f32_depthwise_3x3_args middle;
    rl_f32_matmul_args last;
    float *scratch;
} rl_f32_strips_args;

/* A 1x1 convolution of one row, all of its columns at once: its weights and its rows are in cache already. */
RL_FUNCTION void rl_pointwise_row(const rl_gemm *g, const float *x, float *y, const float *residual, rl_size pixels) {
    rl_strip s;
    s.b = g->weights, s.bias = g->epilogue.bias, s.columns = g->columns, s.taps = 1, s.depth = g->depth;
    s.panel_step = g->depth * RL_PANEL, s.c_step = g->y_step, s.prefetch = (uintptr_t)&s, s.prefetch_step = 0;
    s.low = rl_real_value(g->epilogue.low), s.high = rl_real_value(g->epilogue.high);
    for (rl_size pixel = 0; pixel < pixels; pixel += s.rows) {
        s.rows = rl_strip_rows(pixels - pixel), s.c = y + pixel * g->y_step;
        s.addend = residual ? residual + pixel * g->y_step : NULL;
        rl_point_at_rows(&s, x + pixel * g->x_step, g->x_step);
        rl_multiply_strip(&s);
        rl_activate(&g->epilogue, s.c, s.rows, s.columns, s.c_step);
    }
}

RL_INLINE void rl_first_row(const rl_f32_convolution_args *a, rl_size image, rl_size row, const rl_window *next,
                            float *y) {
    if (!a->window.taps_y) {
        rl_pointwise_row(&a->gemm, a->gemm.x + (image * next->height + row) * next->width * a->gemm.x_step, y, NULL,
                         next->width);
        return;
    }
    rl_f32_convolution_args one;
    rl_copy_words(&one, a, sizeof one);
    one.gemm.x += image * a->window.image_step, one.gemm.y = y, one.gemm.rows = one.gemm.row_block = next->width;
    one.window.pad_top -= row * a->window.stride_y;
    rl_gemm_blocks(&one.gemm, &one.window, a->zeros, 0, rl_blocks(a->gemm.columns, RL_COLUMN_BLOCK));
}

RL_FUNCTION void rl_f32_strips(const rl_f32_strips_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(!a->first.gemm.epilogue.residual && a->middle.window.dilation_y == 1);
    RL_ASSERT(a->first.gemm.columns == a->middle.channels && a->middle.channels == a->last.gemm.depth);
    const rl_window *w = &a->middle.window;
    const rl_gemm *last = &a->last.gemm;
    float *narrowed = a->scratch + 3 * w->row_step;
    rl_size held[3] = {-1, -1, -1}; /* which row of all images each place has */

    for (rl_size row = begin; row < end; row++) {
        rl_size image = row / w->out_height, source = row % w->out_height * w->stride_y - w->pad_top;
        rl_band band;
        for (int i = 0; i < 3; i++, source++) {
            rl_size wanted = image * w->height + source, place = (rl_size)((size_t)source % 3);
            float *wide = rl_inside(source, w->height) ? a->scratch + place * w->row_step : NULL;
            rl_set_band_row(&band, i, wide, w->pixel_step, a->middle.zeros);
            if (wide && held[place] != wanted) held[place] = wanted, rl_first_row(&a->first, image, source, w, wide);
        }
        rl_depthwise_3x3_row(&a->middle, &band, narrowed);
        rl_size at = row * w->out_width * last->y_step;
        rl_pointwise_row(last, narrowed, last->y + at, last->epilogue.residual ? last->epilogue.residual + at : NULL,
                         w->out_width);
    }
}
