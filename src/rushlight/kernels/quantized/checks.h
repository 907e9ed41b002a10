/* What the integer kernels read and write. */
#include "kernels/common/checks.h"
#include "kernels/quantized/add.h"
#include "kernels/quantized/depthwise.h"
#include "kernels/quantized/dynamic_product.h"
#include "kernels/quantized/encode.h"
#include "kernels/quantized/hadamard.h"
#include "kernels/quantized/int4_multiples.h"
#include "kernels/quantized/int4_product.h"
#include "kernels/quantized/interleave.h"
#include "kernels/quantized/pool.h"
#include "kernels/quantized/product.h"
#include "kernels/quantized/sliding.h"
#include "kernels/quantized/winograd.h"

/* Helium gathers them as words, which must be aligned. */
#define RL_READS_QUADS(weights, count) RL_TOUCHES(weights, 4, RL_READ, count)

RL_INLINE int rl_is_qvalue(rl_size zero) { return rl_below(zero, 256); }

RL_FUNCTION void rl_result_check(rl_machine *m, const rl_result *r, int64_t rows, int64_t step, int64_t columns) {
    RL_NEEDS(rl_is_qvalue(r->y_zero));
    if (rl_is_given(m, &r->y)) RL_WRITES(r->y, rows, step, columns);
    else RL_WRITES(r->qvalues, rows, step, columns);
}

RL_FUNCTION void rl_int8_interleave_check(rl_machine *m, const rl_int8_interleave_args *a, rl_size work) {
    RL_NEEDS(a->middle > 0 && a->inner > 0 && a->columns > 0 && a->rows >= 2 && a->rows <= RL_MOST_INTERLEAVED);
    int64_t blocks = rl_blocks(a->columns, RL_INTERLEAVED_COLUMNS);
    int64_t outer = rl_blocks(work, rl_times(blocks * a->inner, a->middle));
    RL_READS(a->x, outer, a->x_outer, a->middle, a->x_middle, a->inner, a->x_inner, a->rows, a->x_step, a->columns);
    RL_WRITES(a->y, outer, a->y_outer, a->middle, a->y_middle, a->inner, a->y_inner, rl_wide(a->columns) * a->rows);
}

RL_FUNCTION void rl_int8_encode_check(rl_machine *m, const rl_int8_encode_args *a, rl_size work) {
    RL_NEEDS(rl_is_qvalue(a->y_zero) && work <= rl_blocks(a->count, RL_ENCODE_BLOCK));
    RL_READS(a->x, a->count);
    RL_WRITES(a->qvalues, a->count);
}

RL_FUNCTION void rl_int8_encode_rows_check(rl_machine *m, const rl_int8_encode_rows_args *a, rl_size work) {
    RL_NEEDS(a->columns > 0);
    RL_READS(a->x, work, a->x_step, a->columns);
    RL_WRITES(a->qvalues, rl_wide(work) * a->columns);
    RL_WRITES(a->scales, work);
    RL_WRITES(a->zeros, work);
}

RL_FUNCTION void rl_int8_add_check(rl_machine *m, const rl_int8_add_args *a, rl_size work) {
    RL_NEEDS(rl_is_qvalue(a->x_zero) && rl_is_qvalue(a->other_zero));
    RL_READS(a->x, work, a->x_step, a->columns + RL_SPARE_BYTES);
    RL_MAY_READ(a->other, work, a->other_step, a->columns + RL_SPARE_BYTES);
    rl_result_check(m, &a->result, work, a->y_step, a->columns);
}

RL_FUNCTION void rl_int8_pool_check(rl_machine *m, const rl_int8_pool_args *a, rl_size work) {
    const rl_window *w = &a->window;
    RL_NEEDS(rl_is_window(w, 0) && rl_is_qvalue(a->x_zero) && a->channels > 0);
    RL_READS(a->x, RL_VOLUMES(rl_blocks(work, w->out_height), &rl_one_plane, w), a->channels + RL_SPARE_BYTES);
    rl_result_check(m, &a->result, rl_wide(work) * w->out_width, a->channels, a->channels);
}

RL_FUNCTION void rl_f32_hadamard_check(rl_machine *m, const rl_f32_hadamard_args *a, rl_size work) {
    int64_t columns = rl_wide(a->blocks) * RL_HADAMARD_BLOCK;
    RL_READS(a->x, work, a->x_step, columns);
    RL_WRITES(a->y, rl_times(work, columns));
}

RL_INLINE int64_t rl_groups_in(const rl_int8_layer *a, rl_size work) {
    return rl_blocks(work, rl_wide(rl_blocks(a->rows, a->row_block)) * rl_blocks(a->columns, RL_COLUMN_BLOCK));
}

RL_FUNCTION void rl_int8_results_check(rl_machine *m, const rl_int8_layer *a, int64_t groups) {
    int64_t panels = groups * rl_blocks(a->columns, RL_PANEL), channels = groups * a->columns;
    RL_NEEDS(rl_is_qvalue(a->residual_zero));
    RL_READS(a->offsets, panels * RL_PANEL);
    RL_READS(a->scales, panels * RL_PANEL);
    RL_MAY_READ(a->epilogue.bias, panels * RL_PANEL);
    RL_MAY_READ(a->epilogue.residual, a->rows, a->y_step, channels);
    RL_MAY_READ(a->quantized_residual, a->rows, a->y_step, channels + RL_SPARE_BYTES);
    rl_result_check(m, &a->result, a->rows, a->y_step, channels);
    rl_activation_check(m, &a->epilogue);
}

/* Each row reads `reach` quantized values at each tap, or `padding` of them. */
RL_FUNCTION void rl_int8_layer_check(rl_machine *m, const rl_int8_layer *a, rl_size work, int64_t tap_bytes,
                                     int64_t reach, int64_t padding) {
    const rl_window *w = &a->window;
    RL_NEEDS(a->rows > 0 && a->columns > 0 && a->depth > 0 && a->row_block > 0);
    RL_NEEDS(!w->taps_y || rl_is_window(w, 1));
    int64_t groups = rl_groups_in(a, work);
    int64_t panels = groups * rl_blocks(a->columns, RL_PANEL);
    if (w->taps_y) {
        int64_t images = rl_blocks(a->rows, rl_wide(w->out_height) * w->out_width);
        RL_READS(a->x, groups, a->depth, RL_VOLUMES(images, &rl_one_plane, w), reach);
        RL_READS(a->padding, padding);
    } else {
        RL_READS(a->x, groups, a->depth, a->rows, w->pixel_step, reach);
    }
    RL_READS_QUADS(a->weights, rl_times(rl_times(panels, rl_count_taps(w)), tap_bytes / 4));
    rl_int8_results_check(m, a, groups);
}

RL_FUNCTION void rl_dot_layer_check(rl_machine *m, const rl_int8_layer *a, rl_size work) {
    int64_t quads = rl_blocks(a->depth, 4);
    rl_int8_layer_check(m, a, work, quads * RL_QUAD_BYTES, quads * 4, quads * 4);
}

RL_FUNCTION void rl_int8_product_check(rl_machine *m, const rl_int8_product_args *a, rl_size work) {
    rl_dot_layer_check(m, &a->layer, work);
}

RL_FUNCTION void rl_int8_full_product_check(rl_machine *m, const rl_int8_full_product_args *a, rl_size work) {
    rl_dot_layer_check(m, &a->layer, work);
}

RL_FUNCTION void rl_int8_product_by_channel_check(rl_machine *m, const rl_int8_product_by_channel_args *a,
                                                  rl_size work) {
    const rl_int8_layer *layer = &a->layer;
    RL_NEEDS(layer->rows > 0 && layer->columns > 0 && layer->row_block > 0);
    RL_READS(a->inverse_scales, rl_groups_in(layer, work) * rl_blocks(layer->columns, RL_PANEL) * RL_PANEL);
    rl_dot_layer_check(m, layer, work);
}

RL_FUNCTION void rl_banded_layer_check(rl_machine *m, const rl_int8_banded_layer *a, rl_size work) {
    const rl_int8_layer *layer = &a->layer;
    const rl_window *w = &layer->window;
    const rl_planes *p = &a->planes;
    RL_NEEDS(rl_is_window(w, 1) && rl_are_planes(p) && p->planes > 0 && rl_below(a->band - 1, 1 << 16));
    RL_NEEDS(layer->rows > 0 && layer->columns > 0 && layer->depth > 0 && layer->row_block == layer->rows);
    int64_t planes = layer->rows / (rl_wide(w->out_height) * w->out_width), quads = rl_blocks(layer->depth, 4);
    int64_t panels = rl_blocks(layer->columns, RL_PANEL), bands = rl_blocks(w->out_height, 2 * a->band);
    RL_NEEDS(work <= rl_times(planes * bands, rl_blocks(layer->columns, RL_COLUMN_BLOCK)));
    RL_READS(layer->x, RL_VOLUMES(rl_blocks(planes, p->out_planes), p, w), quads * 4);
    RL_READS(layer->padding, quads * 4);
    RL_READS_QUADS(layer->weights, rl_times(rl_window_floats(w, p, 1), rl_times(panels, quads * RL_PANEL)));
    RL_MAY_READ(a->inverse_scales, panels * RL_PANEL);
    rl_int8_results_check(m, layer, 1);
}

RL_FUNCTION void rl_int8_product_3d_check(rl_machine *m, const rl_int8_product_3d_args *a, rl_size work) {
    rl_banded_layer_check(m, &a->banded, work);
}

RL_FUNCTION void rl_int8_winograd_check(rl_machine *m, const rl_int8_winograd_args *a, rl_size work) {
    const rl_int8_banded_layer *banded = &a->banded;
    const rl_window *w = &banded->layer.window;
    rl_banded_layer_check(m, banded, work);
    RL_NEEDS(!m->status && w->taps_y == 3 && w->taps_x == 3);
    RL_NEEDS(w->stride_y == 1 && w->stride_x == 1 && w->dilation_y == 1 && w->dilation_x == 1);
    RL_NEEDS(rl_wide(banded->planes.taps_z) * rl_blocks(banded->layer.depth, 4) * 4 <= RL_DEEPEST_TILES);
    RL_WRITES(a->scratch, 16 * rl_widened_depth(banded) * (rl_widened_columns(&banded->layer) + RL_INTEGER_TILES));
}

RL_FUNCTION void rl_dynamic_scales_check(rl_machine *m, const rl_int8_dynamic_layer *a) {
    RL_NEEDS(a->qparams_rows > 0 && rl_is_given(m, &a->layer.result.y));
    RL_READS(a->x_scales, rl_blocks(a->layer.rows, a->qparams_rows));
    RL_READS(a->x_zeros, rl_blocks(a->layer.rows, a->qparams_rows));
}

RL_FUNCTION void rl_dynamic_layer_check(rl_machine *m, const rl_int8_dynamic_layer *a, rl_size work) {
    rl_dynamic_scales_check(m, a);
    rl_dot_layer_check(m, &a->layer, work);
}

RL_FUNCTION void rl_int8_dynamic_product_check(rl_machine *m, const rl_int8_dynamic_product_args *a, rl_size work) {
    rl_dynamic_layer_check(m, &a->dynamic, work);
}

RL_FUNCTION void rl_int8_paired_dynamic_product_check(rl_machine *m, const rl_int8_paired_dynamic_product_args *a,
                                                      rl_size work) {
    rl_dynamic_layer_check(m, &a->dynamic, work);
}

RL_FUNCTION void rl_int8_full_dynamic_product_check(rl_machine *m, const rl_int8_full_dynamic_product_args *a,
                                                    rl_size work) {
    rl_dynamic_layer_check(m, &a->dynamic, work);
}

RL_FUNCTION void rl_int8_depthwise_check(rl_machine *m, const rl_int8_depthwise_args *a, rl_size work) {
    rl_int8_layer_check(m, &a->layer, work, RL_PANEL, a->layer.columns + RL_SPARE_BYTES, RL_COLUMN_BLOCK);
}

RL_FUNCTION void rl_int8_sliding_check(rl_machine *m, const rl_int8_sliding_args *a, rl_size work) {
    const rl_window *w = &a->layer.window;
    RL_NEEDS(rl_is_window(w, 1) && w->dilation_x == 1 && rl_wide(w->taps_y) * w->taps_x <= RL_MOST_EXACT_TAPS);
    RL_NEEDS(rl_positions_fit(w->width, w->out_width + 2 * RL_BYTE_PIXELS, w->stride_x, w->taps_x, 1, w->pad_left));
    rl_int8_layer_check(m, &a->layer, work, RL_PANEL, a->layer.columns + RL_SPARE_BYTES, RL_COLUMN_BLOCK);
}

RL_FUNCTION void rl_int4_multiples_product_check(rl_machine *m, const rl_int4_multiples_product_args *a, rl_size work) {
    const rl_int8_layer *layer = &a->dynamic.layer;
    RL_NEEDS(layer->rows > 0 && layer->columns > 0 && layer->row_block > 0 && !layer->window.taps_y);
    RL_NEEDS(a->group > 0 && a->group % RL_INT4_RUN == 0 && layer->depth % a->group == 0);
    RL_NEEDS(rl_groups_in(layer, work) <= 1);
    rl_dynamic_scales_check(m, &a->dynamic);
    rl_int8_layer_check(m, layer, work, rl_wide(layer->depth / 8) * RL_QUAD_BYTES, layer->depth, 0);
    RL_READS(a->multipliers, rl_wide(rl_blocks(layer->columns, RL_PANEL)) * RL_PANEL * (layer->depth / a->group));
    RL_TOUCHES(a->scratch, 4, RL_WRITE, rl_wide(layer->depth / 4) * RL_COLUMN_BLOCK);
}

RL_FUNCTION void rl_int4_product_check(rl_machine *m, const rl_int4_product_args *a, rl_size work) {
    RL_NEEDS(a->rows > 0 && a->columns > 0 && a->depth > 0 && a->row_block > 0 && a->qparams_rows > 0);
    RL_NEEDS(a->group > 0 && a->group % RL_INT4_RUN == 0 && a->depth % a->group == 0);
    RL_NEEDS(work <= rl_wide(rl_blocks(a->rows, a->row_block)) * rl_blocks(a->columns, RL_COLUMN_BLOCK));
    int64_t filled = rl_wide(rl_blocks(a->columns, RL_PANEL)) * RL_PANEL;
    RL_READS(a->x, a->rows, a->x_step, a->depth);
    RL_READS(a->panels, rl_times(filled, rl_wide(a->depth / a->group) * 4 + a->depth / 2));
    RL_READS(a->x_scales, rl_blocks(a->rows, a->qparams_rows));
    RL_READS(a->x_zeros, rl_blocks(a->rows, a->qparams_rows));
    RL_READS(a->totals, filled);
    RL_MAY_READ(a->epilogue.bias, filled);
    RL_MAY_READ(a->epilogue.residual, rl_wide(a->rows) * a->columns);
    RL_WRITES(a->y, rl_wide(a->rows) * a->columns);
    rl_activation_check(m, &a->epilogue);
}
