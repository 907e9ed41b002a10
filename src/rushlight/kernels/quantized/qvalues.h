/* Quantized activations: a byte q stands for (q - zero) * scale.

   Every buffer of them has RL_SPARE_BYTES after its last element, so kernels read whole vectors. No product is fused
   with a sum on the way to a quantized value, so every instruction set gives the same ones. */
#include "kernels/quantized/saturate.h"

#define RL_SPARE_BYTES 15 /* Model files depend on it. */

RL_INLINE rl_vec rl_decode(const uint8_t *from, rl_size zero, float scale) {
    return rl_as_floats(rl_load_qvalues(from) - (int32_t)zero) * scale;
}

/* The lanes in which any of RL_PACKED_VECTORS holds NaN. None holds +inf, so their sum makes no NaN of its own. */
RL_INLINE rl_ints rl_any_nan(const rl_vec *steps) {
    rl_vec sum = steps[0];
    RL_UNROLL for (int v = 1; v < RL_PACKED_VECTORS; v++) sum += steps[v];
    return sum != sum;
}

RL_INLINE int rl_status_of(rl_ints has_nan) { return rl_sum_lanes(rl_as_floats(has_nan)) == 0 ? RL_OK : RL_BAD_VALUE; }

/* Returns the lanes that held NaN. */
RL_INLINE rl_ints rl_encode_lanes(const float *from, uint8_t *to, rl_size lanes, float inverse_scale, rl_size zero) {
    rl_vec steps = rl_load_part(from, lanes) * inverse_scale;
    rl_store_qvalues(to, rl_saturated(steps, zero), lanes);
    return steps != steps;
}

/* What lies beyond the range goes to its end. NaN has no quantized value, so it fails. */
RL_FUNCTION int rl_encode(const float *from, uint8_t *to, rl_size count, float inverse_scale, rl_size zero) {
    RL_ASSERT(0 <= zero && zero <= 255);
    rl_ints has_nan = {0};
    rl_size i = 0;
#if defined(RL_NEON)
    for (; i + 16 <= count; i += 16) {
        rl_vec steps[4];
        RL_UNROLL for (int v = 0; v < 4; v++) steps[v] = rl_load(from + i + 4 * v) * inverse_scale;
        rl_vec largest = rl_max(rl_max(steps[0], steps[1]), rl_max(steps[2], steps[3])); /* NEON's keeps any NaN. */
        has_nan |= largest != largest;
        vst1q_u8(to + i, rl_sixteen_qvalues(steps, zero));
    }
#endif
    for (; RL_PACKED_VECTORS > 1 && i + RL_PACKED_VECTORS * RL_LANES <= count; i += RL_PACKED_VECTORS * RL_LANES) {
        rl_vec steps[RL_PACKED_VECTORS], high = rl_splat((float)(255 - zero));
        RL_UNROLL for (int v = 0; v < RL_PACKED_VECTORS; v++)
            steps[v] = rl_min(high, rl_load(from + i + v * RL_LANES) * inverse_scale);
        has_nan |= rl_any_nan(steps);
        rl_pack_qvalues(to + i, steps, zero);
    }
    for (; RL_LANES > 4 && i + RL_LANES <= count; i += RL_LANES)
        has_nan |= rl_encode_lanes(from + i, to + i, RL_LANES, inverse_scale, zero);
    for (; i < count; i += RL_LANES)
        has_nan |= rl_encode_lanes(from + i, to + i, rl_least(count - i, RL_LANES), inverse_scale, zero);
    return rl_status_of(has_nan);
}

/* Where a kernel's results go: to floats, or if `y` is null, to quantized values. */
typedef struct {
    float *y;
    uint8_t *qvalues;
    rl_real inverse_scale;
    rl_size y_zero;
} rl_result;

RL_INLINE int rl_encode_result(const rl_result *r, const float *from, rl_size at, rl_size count) {
    return r->y ? RL_OK : rl_encode(from, r->qvalues + at, count, rl_real_value(r->inverse_scale), r->y_zero);
}
