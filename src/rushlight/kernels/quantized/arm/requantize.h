/* From a strip's sums to quantized values in one pass, with the same bits as finish.h gives.

     rl_requantize(a, s)                for a layer that has only its scales to apply
     rl_requantize_with_epilogue(a, s)  for one that also has a bias, a clamp or a quantized residual */
#include "kernels/quantized/layer.h"

#if defined(RL_NEON)
RL_INLINE void rl_requantize_columns(const rl_int8_layer *a, const rl_int8_strip *s, rl_size j, rl_size count,
                                     int has_epilogue) {
    const rl_epilogue *e = &a->epilogue;
    const rl_size zero = a->result.y_zero, step = a->y_step;
    const uint8_t *residual = has_epilogue ? a->quantized_residual : NULL;
    const uint8x16_t residual_zero = vdupq_n_u8((uint8_t)a->residual_zero);
    const float residual_scale = rl_real_value(a->residual_scale);
    rl_vec scales[4], inverses[4], biases[4], lows[4], highs[4], steps[4];
    RL_UNROLL for (int v = 0; v < 4; v++) {
        scales[v] = rl_load(a->scales + s->parameters + j + 4 * v), inverses[v] = rl_inverse_scales(a, s, j + 4 * v);
        biases[v] = e->bias ? rl_load(e->bias + s->parameters + j + 4 * v) : rl_splat(0);
        lows[v] = rl_real_value(e->low) * inverses[v], highs[v] = rl_real_value(e->high) * inverses[v];
    }
    const uint8x16_t low = rl_sixteen_qvalues(lows, zero), high = rl_sixteen_qvalues(highs, zero);
    uint8_t *qvalues = a->result.qvalues;
    /* Where narrow rows follow each other, all but the last few may run over into the next. */
    const rl_size whole_rows = count == 16 ? s->rows : step == count ? s->rows - (rl_size)(15 / (uint32_t)count) : 0;
    for (rl_size i = 0, at = s->at + j, rows = s->rows; i < rows; i++, at += step) {
        RL_UNROLL for (int v = 0; v < 4; v++) {
            steps[v] = rl_as_floats(rl_load_ints(s->sums[i] + j + 4 * v)) * scales[v];
            if (has_epilogue) steps[v] += biases[v];
        }
        if (residual) {
            uint8x16_t bytes = vld1q_u8(residual + at);
            RL_UNROLL for (int v = 0; v < 4; v++) {
                int16x8_t half = (int16x8_t)(v < 2 ? vsubl_u8(vget_low_u8(bytes), vget_low_u8(residual_zero))
                                                   : vsubl_u8(vget_high_u8(bytes), vget_high_u8(residual_zero)));
                int16x4_t quarter = v % 2 ? vget_high_s16(half) : vget_low_s16(half);
                rl_vec term = vcvtq_f32_s32(vmovl_s16(quarter)) * residual_scale;
                steps[v] += term;
            }
        }
        RL_UNROLL for (int v = 0; v < 4 * has_epilogue; v++) steps[v] *= inverses[v];
        uint8x16_t bytes = rl_sixteen_qvalues(steps, zero);
        if (has_epilogue) bytes = vminq_u8(high, vmaxq_u8(low, bytes));
        rl_store_bytes(qvalues + at, bytes, i < whole_rows ? 16 : count);
    }
}

/* The last 16 columns may overlap those before them. */
RL_INLINE int rl_requantize_strip(const rl_int8_layer *a, const rl_int8_strip *s, int has_epilogue) {
    for (rl_size j = 0, last = s->columns - 16;; j = rl_least(j + 16, last)) {
        if (has_epilogue || last < 0) rl_requantize_columns(a, s, j, rl_least(s->columns, 16), has_epilogue);
        else rl_requantize_columns(a, s, j, 16, 0);
        if (j >= last) return RL_OK;
    }
}

RL_FUNCTION int rl_requantize(const rl_int8_layer *a, rl_int8_strip *s) { return rl_requantize_strip(a, s, 0); }

RL_FUNCTION int rl_requantize_with_epilogue(const rl_int8_layer *a, rl_int8_strip *s) {
    return rl_requantize_strip(a, s, 1);
}
#elif defined(RL_HELIUM)
RL_FUNCTION int rl_requantize(const rl_int8_layer *a, rl_int8_strip *s) {
    for (rl_size i = 0; i < s->rows; i++) {
        const int32_t *sums = s->sums[i];
        const float *scales = a->scales + s->parameters;
        uint8_t *to = a->result.qvalues + s->at + i * a->y_step;
        __asm__ volatile("dlstp.32 lr, %[count]\n"
                         "1: vldrw.u32 q0, [%[sums]], #16\n vcvt.f32.s32 q0, q0\n"
                         "vldrw.u32 q1, [%[scales]], #16\n vmul.f32 q0, q0, q1\n"
                         "vcvtn.s32.f32 q0, q0\n vqadd.s32 q0, q0, %[zero]\n"
                         "vqshlu.s32 q0, q0, #24\n vshr.u32 q0, q0, #24\n" /* saturates to a byte */
                         "vstrb.32 q0, [%[to]], #4\n letp lr, 1b"
                         : [sums] "+&r"(sums), [scales] "+&r"(scales), [to] "+&l"(to)
                         : [count] "r"(s->columns), [zero] "r"(a->result.y_zero)
                         : "q0", "q1", "lr", "memory");
    }
    return RL_OK;
}

RL_FUNCTION int rl_requantize_with_epilogue(const rl_int8_layer *a, rl_int8_strip *s) {
    const rl_epilogue *e = &a->epilogue;
    const float32x4_t low = vdupq_n_f32(rl_real_value(e->low)), high = vdupq_n_f32(rl_real_value(e->high));
    const uint8_t *residual = a->quantized_residual;
    const float32x4_t inverse = vdupq_n_f32(rl_real_value(a->result.inverse_scale));
    /* Row by row, since the results may lie over the residual's earlier rows. */
    for (rl_size i = 0; i < s->rows; i++) {
        for (rl_size j = 0, at = s->at + i * a->y_step; j < s->columns; j += 4, at += 4) {
            const rl_size column = s->parameters + j;
            const float32x4_t inverses = s->inverse_scales ? vldrwq_f32(s->inverse_scales + column) : inverse;
            float32x4_t value = vmulq_f32(vcvtq_f32_s32(vldrwq_s32(s->sums[i] + j)), vldrwq_f32(a->scales + column));
            if (e->bias) value = vaddq_f32(value, vldrwq_f32(e->bias + column));
            if (residual) {
                int32x4_t steps = vsubq_n_s32((int32x4_t)vldrbq_u32(residual + at), a->residual_zero);
                value = vaddq_f32(value, vmulq_n_f32(vcvtq_f32_s32(steps), rl_real_value(a->residual_scale)));
            }
            int32x4_t steps = vcvtnq_s32_f32(vmulq_f32(vminnmq_f32(vmaxnmq_f32(value, low), high), inverses));
            uint32x4_t qvalues = vshrq_n_u32(vqshluq_n_s32(vqaddq_n_s32(steps, a->result.y_zero), 24), 24);
            vstrbq_p_u32(a->result.qvalues + at, qvalues, vctp32q(s->columns - j));
        }
    }
    return RL_OK;
}
#elif RL_COMPACT
RL_INLINE uint8_t rl_requantized(int32_t sum, float scale, int32_t zero) {
#if !defined(__ARM_FP)
    /* With no FPU, the product is made in fixed point. Its error is within `doubt`, so it rounds as the float does
       unless it is that near to a half. */
    enum { FRACTION = 21, ONE = 1 << FRACTION };
    const uint32_t bits = (uint32_t)rl_real_bits(scale), smaller_by = 127 - (bits >> 23);
    if (smaller_by < 32) {
        const int32_t factor = (int32_t)((bits << 8 | 1u << 31) >> 2 >> smaller_by); /* scale * 2^(FRACTION + 8) */
        const uint32_t size = sum < 0 ? 0 - (uint32_t)sum : (uint32_t)sum, doubt = (size >> 8) + 128;
        if (!(size >> 8 >> rl_least(smaller_by, 15))) {
            int32_t steps = sum * (factor >> 8) + (sum * (factor & 0xff) >> 8) + ONE / 2;
            if (((uint32_t)steps + doubt) % ONE > 2 * doubt)
                return (uint8_t)rl_least(rl_most((steps >> FRACTION) + zero, 0), 255);
        }
    }
#endif
    return (uint8_t)rl_saturated(rl_splat((float)sum * scale), zero)[0];
}

RL_FUNCTION int rl_requantize(const rl_int8_layer *a, rl_int8_strip *s) {
    const int32_t zero = (int32_t)a->result.y_zero;
    for (rl_size i = 0; i < s->rows; i++) {
        const int32_t *sums = s->sums[i], *end = sums + s->columns;
        const float *scales = a->scales + s->parameters;
        uint8_t *to = a->result.qvalues + s->at + i * a->y_step;
        do *to++ = rl_requantized(*sums++, *scales++, zero);
        while (sums != end);
    }
    return RL_OK;
}

RL_FUNCTION int rl_requantize_with_epilogue(const rl_int8_layer *a, rl_int8_strip *s) {
    const rl_epilogue *e = &a->epilogue;
    const rl_vec low = rl_splat(rl_real_value(e->low)), high = rl_splat(rl_real_value(e->high));
    const uint8_t *residual = a->quantized_residual;
    for (rl_size i = 0, at = s->at; i < s->rows; i++, at += a->y_step) {
        for (rl_size j = 0; j < s->columns; j++) {
            rl_vec value = rl_splat((float)s->sums[i][j] * a->scales[s->parameters + j]);
            if (e->bias) value += e->bias[s->parameters + j];
            if (residual) value += rl_decode(residual + at + j, a->residual_zero, rl_real_value(a->residual_scale));
            rl_vec steps = rl_clamp(value, low, high) * rl_inverse_scales(a, s, j);
            a->result.qvalues[at + j] = (uint8_t)rl_saturated(steps, a->result.y_zero)[0];
        }
    }
    return RL_OK;
}
#endif
