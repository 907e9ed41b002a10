/* y = clamp(x + other), on rows of quantized values. With no `other` it dequantizes, rescales or moves x.
   A unit of work is one row, whose last vector steps back. */
#include "kernels/loops.h"
#include "kernels/quantized/qvalues.h"

typedef struct {
    const uint8_t *x, *other;
    rl_size columns, x_step, other_step, y_step, x_zero, other_zero;
    rl_real x_scale, other_scale, low, high;
    rl_result result;
} rl_int8_add_args;

/* Whether every value comes out as it went in, as a part of a concatenation does if it has the scale of the whole. */
RL_INLINE int rl_only_moves(const rl_int8_add_args *a) {
    float change = rl_real_value(a->x_scale) * rl_real_value(a->result.inverse_scale) - 1;
    int has_clamp = a->low != rl_real_bits(-RL_INFINITY) || a->high != rl_real_bits(RL_INFINITY);
    int is_alike = a->x_zero == a->result.y_zero && -0x1p-10f < change && change < 0x1p-10f;
    return !a->other && !a->result.y && !has_clamp && is_alike;
}

RL_FUNCTION void rl_int8_add(const rl_int8_add_args *a, rl_size begin, rl_size end) {
    if (!RL_COMPACT && rl_only_moves(a)) {
        for (rl_size row = begin; row < end; row++)
            rl_copy_bytes(a->result.qvalues + row * a->y_step, a->x + row * a->x_step, a->columns);
        return;
    }
    const float x_scale = rl_real_value(a->x_scale), other_scale = rl_real_value(a->other_scale);
    const float inverse = rl_real_value(a->result.inverse_scale);
    const rl_size columns = a->columns, lanes = rl_least(columns, RL_LANES), zero = a->result.y_zero;
    const rl_size x_zero = a->x_zero, other_zero = a->other_zero;
    const rl_vec low = rl_splat(rl_real_value(a->low)), high = rl_splat(rl_real_value(a->high));
    float *y = a->result.y;
    uint8_t *qvalues = a->result.qvalues;
    for (rl_size row = begin; row < end; row++) {
        const uint8_t *x = a->x + row * a->x_step, *other = a->other ? a->other + row * a->other_step : NULL;
        for (rl_size i = 0, at = row * a->y_step; i < columns; i += RL_LANES) {
            i = rl_least(i, columns - lanes);
            rl_vec sum = rl_decode(x + i, x_zero, x_scale);
            if (other) sum += rl_decode(other + i, other_zero, other_scale);
            sum = rl_clamp(sum, low, high);
            if (y) rl_store_part(y + at + i, sum, lanes);
            else rl_store_qvalues(qvalues + at + i, rl_saturated(sum * inverse, zero), lanes);
        }
    }
}
