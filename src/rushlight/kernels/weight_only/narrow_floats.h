/* Weights in float16, and in int8 with a scale for each column. A panel is [depth][RL_PANEL], after its scales. */
#include "kernels/weight_only/narrow.h"

#define RL_SCALE_BYTES (RL_PANEL * 4)

/* They are finite. */
RL_INLINE rl_vec rl_load_float16(const uint8_t *from) {
#if defined(RL_AVX512)
    return _mm512_cvtph_ps(_mm256_loadu_si256((const void *)from));
#elif defined(RL_AVX2)
    return _mm256_cvtph_ps(_mm_loadu_si128((const void *)from));
#elif defined(RL_NEON) && defined(__aarch64__)
    return vcvt_f32_f16((float16x4_t)vld1_u8(from));
#else
    uint16_t halves __attribute__((vector_size(2 * RL_LANES)));
    __builtin_memcpy(&halves, from, sizeof halves);
    rl_words bits = __builtin_convertvector(halves, rl_words);
    rl_ints size = (rl_ints)(bits & 0x7fff);
    rl_vec magnitude = rl_select(size < 0x400, rl_as_floats(size) * 0x1p-24f, (rl_vec)((size << 13) + (112 << 23)));
    return (rl_vec)((rl_words)magnitude | (bits & 0x8000) << 16);
#endif
}

/* A weight has 2 `bytes` in float16, and 1 in int8. This leaves out the scale. */
RL_INLINE rl_vec rl_load_narrow(const uint8_t *panel, rl_size at, int bytes) {
    if (bytes == 2) return rl_load_float16(panel + 2 * at);
    return rl_as_floats(rl_load_int8((const int8_t *)panel + RL_SCALE_BYTES + at));
}

RL_INLINE rl_vec rl_scale_narrow(rl_vec x, const uint8_t *panel, rl_size column, int bytes) {
    return bytes == 2 ? x : x * (rl_vec)rl_load_ints(panel + 4 * column);
}

RL_INLINE void rl_widen_narrow(const uint8_t *panel, rl_size depth, float *to, int bytes) {
    for (rl_size at = 0; at < depth * RL_PANEL; at += RL_PANEL) {
        rl_fetch_weights(panel + at * bytes);
        RL_UNROLL for (int j = 0; j < RL_PANEL; j += RL_LANES) {
            rl_store(to + at + j, rl_scale_narrow(rl_load_narrow(panel, at + j, bytes), panel, j, bytes));
        }
    }
}

/* Several sums for each column keep the multiplier busy. */
RL_INLINE void rl_multiply_narrow(const uint8_t *panel, rl_size depth, const float *x, float *to, int bytes) {
    enum { WAYS = RL_LANES >= 8 ? 4 : 1 };
    rl_vec sums[WAYS][RL_PANEL_VECTORS];
    RL_UNROLL for (int i = 0; i < WAYS * RL_PANEL_VECTORS; i++) sums[i % WAYS][i / WAYS] = rl_splat(0);
    for (rl_size k = 0; k < depth; k += WAYS) {
        RL_UNROLL for (int i = 0; i < WAYS; i++) {
            if (k + i >= depth) continue;
            if (i * bytes % 4 == 0) rl_fetch_weights(panel + (k + i) * RL_PANEL * bytes);
            RL_UNROLL for (int j = 0; j < RL_PANEL_VECTORS; j++) {
                rl_vec weights = rl_load_narrow(panel, (k + i) * RL_PANEL + j * RL_LANES, bytes);
                sums[i][j] = rl_fma(rl_splat(x[k + i]), weights, sums[i][j]);
            }
        }
    }
    RL_UNROLL for (int j = 0; j < RL_PANEL_VECTORS; j++) {
        RL_UNROLL for (int i = 1; i < WAYS; i++) sums[0][j] += sums[i][j];
        rl_store(to + j * RL_LANES, rl_scale_narrow(sums[0][j], panel, j * RL_LANES, bytes));
    }
}

RL_FUNCTION void rl_widen_float16(const uint8_t *panel, rl_size depth, float *to) {
    rl_widen_narrow(panel, depth, to, 2);
}
RL_FUNCTION void rl_widen_int8(const uint8_t *panel, rl_size depth, float *to) { rl_widen_narrow(panel, depth, to, 1); }

RL_FUNCTION void rl_multiply_float16(const uint8_t *panel, rl_size depth, const float *x, float *to) {
    rl_multiply_narrow(panel, depth, x, to, 2);
}

RL_FUNCTION void rl_multiply_int8(const uint8_t *panel, rl_size depth, const float *x, float *to) {
    rl_multiply_narrow(panel, depth, x, to, 1);
}

RL_INLINE rl_size rl_float16_panel_bytes(rl_size depth) { return depth * RL_PANEL * 2; }
RL_INLINE rl_size rl_int8_panel_bytes(rl_size depth) { return RL_SCALE_BYTES + depth * RL_PANEL; }

typedef struct {
    rl_narrow_product product;
} rl_float16_weights_args;

RL_FUNCTION void rl_float16_weights(const rl_float16_weights_args *a, rl_size begin, rl_size end) {
    rl_size panel_bytes = rl_float16_panel_bytes(rl_narrow_depth(&a->product));
    rl_narrow_blocks(&a->product, panel_bytes, rl_widen_float16, rl_multiply_float16, begin, end);
}

typedef struct {
    rl_narrow_product product;
} rl_int8_weights_args;

RL_FUNCTION void rl_int8_weights(const rl_int8_weights_args *a, rl_size begin, rl_size end) {
    rl_size panel_bytes = rl_int8_panel_bytes(rl_narrow_depth(&a->product));
    rl_narrow_blocks(&a->product, panel_bytes, rl_widen_int8, rl_multiply_int8, begin, end);
}
