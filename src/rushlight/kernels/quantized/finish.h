/* From a strip's sums to its results, where the input's scale and zero point were settled at build time.
   The quick ways go down one vector of columns at a time, to keep its constants in registers. Their last vector steps
   back, so all are whole. */
#include "kernels/quantized/arm/requantize.h"

_Static_assert(RL_STRIP_ROWS % RL_PACKED_VECTORS == 0, "A strip's rows are read in whole packs.");

/* The planner folds the result's scale into `scales` where it can, and drops a clamp that the bytes' range implies. */
RL_INLINE int rl_only_scales(const rl_int8_layer *a, const rl_int8_strip *s) {
    const rl_epilogue *e = &a->epilogue;
    int has_scale = s->inverse_scales || a->result.inverse_scale != rl_real_bits(1);
    return !has_scale && !e->bias && !a->quantized_residual && e->low == rl_real_bits(-RL_INFINITY);
}

/* Straight from sums to quantized values. Nothing on this way can make a NaN. */
RL_INLINE void rl_finish_in_registers(const rl_int8_layer *a, const rl_int8_strip *s, int has_more) {
    rl_size zero = a->result.y_zero, residual_zero = a->residual_zero, step = a->y_step, rows = s->rows;
    float residual_scale = rl_real_value(a->residual_scale);
    const uint8_t *residual = a->quantized_residual;
    uint8_t *qvalues = a->result.qvalues;
    rl_vec first = rl_splat((float)-zero), last = rl_splat((float)(255 - zero));
    for (rl_size j = 0; j < s->columns; j += RL_LANES) {
        j = rl_least(j, s->columns - RL_LANES);
        rl_vec scale = rl_load(a->scales + s->parameters + j), inverse = rl_inverse_scales(a, s, j);
        rl_vec low = rl_clamp(rl_real_value(a->epilogue.low) * inverse, first, last);
        rl_vec high = rl_clamp(rl_real_value(a->epilogue.high) * inverse, first, last);
        rl_vec bias = has_more && a->epilogue.bias ? rl_load(a->epilogue.bias + s->parameters + j) : rl_splat(0);
        for (rl_size i = 0, at = s->at + j; i < rows; i += RL_PACKED_VECTORS, at += RL_PACKED_VECTORS * step) {
            rl_vec steps[RL_PACKED_VECTORS];
            RL_UNROLL for (int v = 0; v < RL_PACKED_VECTORS; v++) {
                rl_vec value = rl_as_floats(rl_load_ints(s->sums[i + v] + j)) * scale;
                if (has_more) value += bias;
                if (has_more && residual && i + v < rows)
                    value += rl_decode(residual + at + v * step, residual_zero, residual_scale);
                steps[v] = rl_min(high, has_more ? rl_max(low, value * inverse) : value);
            }
            rl_pack_rows(qvalues + at, step, rows - i, steps, zero);
        }
    }
}

/* To floats, for a layer with no residual. */
RL_INLINE void rl_scale_columns(const rl_int8_layer *a, const rl_int8_strip *s, float *y, rl_size step) {
    const rl_epilogue *e = &a->epilogue;
    rl_vec low = rl_splat(rl_real_value(e->low)), high = rl_splat(rl_real_value(e->high));
    int is_plain = !e->bias && e->low == rl_real_bits(-RL_INFINITY) && e->high == rl_real_bits(RL_INFINITY);
    for (rl_size j = 0; j < s->columns; j += RL_LANES) {
        j = rl_least(j, s->columns - RL_LANES);
        rl_vec scale = rl_load(a->scales + s->parameters + j);
        rl_vec bias = e->bias ? rl_load(e->bias + s->parameters + j) : rl_splat(-0.0f);
        rl_size i = 0, rows = s->rows;
        for (; is_plain && i < rows; i++)
            rl_store(y + i * step + j, rl_as_floats(rl_load_ints(s->sums[i] + j)) * scale);
        for (; i < rows; i++) {
            rl_vec value = rl_as_floats(rl_load_ints(s->sums[i] + j)) * scale;
            rl_store(y + i * step + j, rl_clamp(value + bias, low, high));
        }
    }
}

/* One vector in each of some rows of floats. Spare rows of a pack repeat the last. Returns the lanes that held NaN. */
RL_INLINE rl_ints rl_encode_column(const rl_int8_layer *a, const float *from, rl_size from_step, rl_vec inverse,
                                   rl_size at, rl_size rows) {
    const rl_size zero = a->result.y_zero, step = a->y_step;
    uint8_t *to = a->result.qvalues + at;
    rl_ints has_nan = {0};
    for (rl_size i = 0; i < rows; i += RL_PACKED_VECTORS) {
        rl_vec steps[RL_PACKED_VECTORS];
        RL_UNROLL for (int v = 0; v < RL_PACKED_VECTORS; v++) {
            rl_vec value = rl_load(from + (v ? rl_least(i + v, rows - 1) : i) * from_step);
            steps[v] = rl_min(rl_splat((float)(255 - zero)), value * inverse);
        }
        has_nan |= rl_any_nan(steps);
        rl_pack_rows(to + i * step, step, rows - i, steps, zero);
    }
    return has_nan;
}

/* From the strip's `results` to quantized values. */
RL_INLINE int rl_encode_columns(const rl_int8_layer *a, const rl_int8_strip *s) {
    rl_ints has_nan = {0};
    for (rl_size j = 0; j < s->columns; j += RL_LANES) {
        j = rl_least(j, s->columns - RL_LANES);
        has_nan |= rl_encode_column(a, s->results + j, RL_COLUMN_BLOCK, rl_inverse_scales(a, s, j), s->at + j, s->rows);
    }
    return rl_status_of(has_nan);
}

/* These two do the same for any strip. */
RL_INLINE void rl_scale_rows(const rl_int8_layer *a, const rl_int8_strip *s, float *y, rl_size step) {
    const rl_epilogue *e = &a->epilogue;
    rl_vec low = rl_splat(rl_real_value(e->low)), high = rl_splat(rl_real_value(e->high));
    for (rl_size i = 0, at = s->at; i < s->rows; i++, at += a->y_step) {
        for (rl_size j = 0; j < s->columns; j += RL_LANES) {
            rl_size lanes = rl_least(s->columns - j, RL_LANES);
            rl_vec value = rl_as_floats(rl_load_ints(s->sums[i] + j)) * rl_load(a->scales + s->parameters + j);
            if (e->bias) value += rl_load(e->bias + s->parameters + j);
            if (e->residual) value += rl_load_part(e->residual + at + j, lanes);
            if (a->quantized_residual) {
                value += rl_decode(a->quantized_residual + at + j, a->residual_zero, rl_real_value(a->residual_scale));
            }
            rl_store_part(y + i * step + j, rl_clamp(value, low, high), lanes);
        }
    }
}

RL_INLINE int rl_encode_strip_rows(const rl_int8_layer *a, rl_int8_strip *s) {
    int status = RL_OK;
    for (rl_size i = 0; i < s->rows; i++) {
        float *row = s->results + i * RL_COLUMN_BLOCK, inverse = rl_real_value(a->result.inverse_scale);
        for (rl_size j = 0; s->inverse_scales && j < s->columns; j++, inverse = 1)
            row[j] *= s->inverse_scales[s->parameters + j];
        status |= rl_encode(row, a->result.qvalues + s->at + i * a->y_step, s->columns, inverse, a->result.y_zero);
    }
    return status;
}

RL_INLINE int rl_goes_straight_to_bytes(const rl_int8_layer *a) {
    return !a->result.y && !a->epilogue.activation && !a->epilogue.residual;
}

RL_FUNCTION int rl_finish_strip(const rl_int8_layer *a, rl_int8_strip *s) {
    const rl_epilogue *e = &a->epilogue;
    int is_wide = !RL_COMPACT && s->columns >= RL_LANES;
#if !defined(RL_NEON)
    if (is_wide && rl_goes_straight_to_bytes(a)) {
        if (rl_only_scales(a, s)) rl_finish_in_registers(a, s, 0);
        else rl_finish_in_registers(a, s, 1);
        return RL_OK;
    }
#endif
    float *y = a->result.y ? a->result.y + s->at : s->results;
    rl_size step = a->result.y ? a->y_step : RL_COLUMN_BLOCK;
    int has_own_places = a->result.y || s->columns % RL_LANES == 0; /* A result may take its sum's place only once. */
    if (is_wide && has_own_places && !e->residual && !a->quantized_residual) rl_scale_columns(a, s, y, step);
    else rl_scale_rows(a, s, y, step);
    rl_activate(e, y, s->rows, s->columns, step);
    return a->result.y ? RL_OK : is_wide ? rl_encode_columns(a, s) : rl_encode_strip_rows(a, s);
}

/* Arm and microcontrollers have finishers of their own, of which the quicker has no clamp at all. */
RL_REUSED rl_strip_finisher *rl_finisher_of(const rl_int8_layer *a, const float *inverse_scales) {
#if defined(RL_NEON) || RL_COMPACT
    const rl_epilogue *e = &a->epilogue;
    if (!rl_goes_straight_to_bytes(a)) return rl_finish_strip;
    int has_clamp = e->low != rl_real_bits(-RL_INFINITY) || e->high != rl_real_bits(RL_INFINITY);
    int has_scale = inverse_scales || a->result.inverse_scale != rl_real_bits(1);
    return has_clamp || has_scale || e->bias || a->quantized_residual ? rl_requantize_with_epilogue : rl_requantize;
#else
    return (void)a, (void)inverse_scales, rl_finish_strip;
#endif
}
