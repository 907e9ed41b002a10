/* Linear layers and convolutions whose inputs got a scale and a zero at run time, for each `qparams_rows` rows.
   `offsets` holds the sum of each column's weights. No window reaches into padding, and the results are floats. */
#include "kernels/quantized/tile.h"

typedef struct {
    rl_int8_layer layer;
    const float *x_scales, *x_zeros;
    rl_size qparams_rows;
} rl_int8_dynamic_layer;

static const int32_t rl_no_sums[RL_COLUMN_BLOCK] __attribute__((unused)) = {0};

RL_FUNCTION int rl_finish_dynamic_strip(const rl_int8_layer *layer, rl_int8_strip *s) {
    const rl_int8_dynamic_layer *a = (const void *)layer;
    const rl_epilogue *e = &layer->epilogue;
    const int32_t *totals = layer->offsets + s->parameters;
    const float *scales = layer->scales + s->parameters, *residual = e->residual;
    const float *bias = e->bias ? e->bias + s->parameters : NULL;
    float *y = layer->result.y;
    rl_vec low = rl_splat(rl_real_value(e->low)), high = rl_splat(rl_real_value(e->high));
    for (rl_size i = 0, at = s->at, columns = s->columns; i < s->rows; i++, at += layer->y_step) {
        rl_size qparams = a->qparams_rows == 1 ? s->row + i : (s->row + i) / a->qparams_rows;
        rl_words zero = (rl_words)rl_nearest(rl_splat(a->x_zeros[qparams] - RL_DOT_BIAS));
        float scale = a->x_scales[qparams];
        for (rl_size j = 0; j < columns; j += RL_LANES) {
            rl_size lanes = rl_least(columns - j, RL_LANES);
            rl_words sum = (rl_words)rl_load_ints(s->sums[i] + j) - zero * (rl_words)rl_load_ints(totals + j);
            rl_vec value = rl_as_floats((rl_ints)sum) * rl_load(scales + j) * scale;
            if (bias) value += rl_load(bias + j);
            if (residual) value += rl_load_part(residual + at + j, lanes);
            rl_store_part(y + at + j, rl_clamp(value, low, high), lanes);
        }
    }
    rl_activate(e, y + s->at, s->rows, s->columns, layer->y_step);
    return RL_OK;
}

RL_FUNCTION void rl_dynamic_product(const rl_int8_dynamic_layer *a, rl_row_summer *sum, rl_size begin, rl_size end) {
    RL_ASSERT(a->qparams_rows > 0 && a->layer.result.y);
    rl_int8_unit u;
    for (rl_size unit = begin; unit < end; unit++) {
        rl_find_dot_unit(&u, &a->layer, unit);
        u.start = rl_no_sums;
        rl_walk_unit(&a->layer, &u, sum, rl_finish_dynamic_strip);
    }
}

/* For weights with headroom in fours, in pairs, and with none. */
typedef struct {
    rl_int8_dynamic_layer dynamic;
} rl_int8_dynamic_product_args;

RL_FUNCTION void rl_int8_dynamic_product(const rl_int8_dynamic_product_args *a, rl_size begin, rl_size end) {
    rl_dynamic_product(&a->dynamic, rl_dot_in_fours, begin, end);
}

typedef struct {
    rl_int8_dynamic_layer dynamic;
} rl_int8_paired_dynamic_product_args;

RL_FUNCTION void rl_int8_paired_dynamic_product(const rl_int8_paired_dynamic_product_args *a, rl_size begin, rl_size end) {
    rl_dynamic_product(&a->dynamic, rl_dot_in_pairs, begin, end);
}

typedef struct {
    rl_int8_dynamic_layer dynamic;
} rl_int8_full_dynamic_product_args;

RL_FUNCTION void rl_int8_full_dynamic_product(const rl_int8_full_dynamic_product_args *a, rl_size begin, rl_size end) {
    rl_dynamic_product(&a->dynamic, rl_dot_alone, begin, end);
}
