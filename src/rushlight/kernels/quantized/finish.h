/* From a strip's sums to its results, where the input's scale and zero point were settled at build time. */
#include "kernels/quantized/layer.h"

/* Whole vectors, straight from sums to quantized values. Nothing on this way can make a NaN. */
RL_INLINE void rl_finish_in_registers(const rl_int8_layer *a, const rl_int8_strip *s, const uint8_t *residual) {
    rl_size zero = a->result.y_zero, residual_zero = a->residual_zero, step = a->y_step, columns = s->columns;
    float inverse = rl_real_value(a->result.inverse_scale), residual_scale = rl_real_value(a->residual_scale);
    rl_vec first = rl_splat((float)-zero), last = rl_splat((float)(255 - zero));
    rl_vec low = rl_clamp(rl_splat(rl_real_value(a->epilogue.low) * inverse), first, last);
    rl_vec high = rl_clamp(rl_splat(rl_real_value(a->epilogue.high) * inverse), first, last);
    const float *scales = a->scales + s->parameters;
    uint8_t *qvalues = a->result.qvalues;
    for (rl_size i = 0, rows = s->rows, at = s->at; i < rows; i++, at += step) {
        for (rl_size j = 0; j < columns; j += RL_LANES) {
            rl_vec value = rl_as_floats(rl_load_ints(s->sums[i] + j)) * rl_load(scales + j);
            if (residual) value += rl_decode(residual + at + j, residual_zero, residual_scale);
            rl_ints steps = rl_nearest(rl_clamp(value * inverse, low, high));
            rl_store_qvalues(qvalues + at + j, steps + (int32_t)zero, RL_LANES);
        }
    }
}

RL_FUNCTION int rl_finish_strip(const rl_int8_layer *a, rl_int8_strip *s) {
    const rl_epilogue *e = &a->epilogue;
    if (RL_LANES > 1 && !a->result.y && !e->activation && !e->residual && s->columns % RL_LANES == 0) {
        if (a->quantized_residual) rl_finish_in_registers(a, s, a->quantized_residual);
        else rl_finish_in_registers(a, s, NULL);
        return RL_OK;
    }
    float *y = a->result.y ? a->result.y + s->at : s->results;
    rl_size step = a->result.y ? a->y_step : RL_COLUMN_BLOCK;
    rl_vec low = rl_splat(rl_real_value(e->low)), high = rl_splat(rl_real_value(e->high));
    for (rl_size i = 0, at = s->at; i < s->rows; i++, at += a->y_step) {
        for (rl_size j = 0; j < s->columns; j += RL_LANES) {
            rl_size lanes = rl_least(s->columns - j, RL_LANES);
            rl_vec value = rl_as_floats(rl_load_ints(s->sums[i] + j)) * rl_load(a->scales + s->parameters + j);
            if (e->residual) value += rl_load_part(e->residual + at + j, lanes);
            if (a->quantized_residual) {
                value += rl_decode(a->quantized_residual + at + j, a->residual_zero, rl_real_value(a->residual_scale));
            }
            rl_store_part(y + i * step + j, rl_clamp(value, low, high), lanes);
        }
    }
    rl_activate(e, y, s->rows, s->columns, step);
    int status = RL_OK;
    for (rl_size i = 0; i < s->rows; i++) {
        status |= rl_encode_result(&a->result, y + i * step, s->at + i * a->y_step, s->columns);
    }
    return status;
}
