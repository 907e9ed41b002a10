/* Steps from the zero point to quantized values, several vectors at a time where the processor packs them together. */
#include "kernels/quantized/lanes.h"

/* rl_pack_qvalues puts the nearest values side by side, a vector after a vector. No step is above 255 - zero. */
#if defined(RL_AVX512)
#define RL_PACKED_VECTORS 4
RL_INLINE void rl_pack_qvalues(uint8_t *to, const rl_vec *steps, rl_size zero) {
    __m512i halves[2], zeros = _mm512_set1_epi16((short)zero);
    RL_UNROLL for (int i = 0; i < 2; i++) {
        halves[i] = _mm512_packs_epi32((__m512i)rl_nearest(steps[2 * i]), (__m512i)rl_nearest(steps[2 * i + 1]));
        halves[i] = _mm512_adds_epi16(halves[i], zeros);
    }
    const rl_ints order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    __m512 quads = (__m512)_mm512_packus_epi16(halves[0], halves[1]);
    rl_store_ints(to, (rl_ints)_mm512_permutexvar_ps((__m512i)order, quads));
}
#elif defined(RL_AVX2)
#define RL_PACKED_VECTORS 4
RL_INLINE void rl_pack_qvalues(uint8_t *to, const rl_vec *steps, rl_size zero) {
    __m256i halves[2], zeros = _mm256_set1_epi16((short)zero);
    RL_UNROLL for (int i = 0; i < 2; i++) {
        halves[i] = _mm256_packs_epi32((__m256i)rl_nearest(steps[2 * i]), (__m256i)rl_nearest(steps[2 * i + 1]));
        halves[i] = _mm256_adds_epi16(halves[i], zeros);
    }
    const rl_ints order = {0, 4, 1, 5, 2, 6, 3, 7};
    __m256 quads = (__m256)_mm256_packus_epi16(halves[0], halves[1]);
    rl_store_ints(to, (rl_ints)_mm256_permutevar8x32_ps(quads, (__m256i)order));
}
#else
#define RL_PACKED_VECTORS 1
RL_INLINE void rl_pack_qvalues(uint8_t *to, const rl_vec *steps, rl_size zero) {
    rl_store_qvalues(to, rl_nearest(rl_max(rl_splat((float)-zero), *steps)) + (int32_t)zero, RL_LANES);
}
#endif

/* The same, with each vector in a row of its own. Only so many `rows` are left, of which there is at least one. */
RL_INLINE void rl_pack_rows(uint8_t *to, rl_size step, rl_size rows, const rl_vec *steps, rl_size zero) {
    uint8_t packed[RL_PACKED_VECTORS][RL_LANES];
    rl_pack_qvalues(packed[0], steps, zero);
    RL_UNROLL for (int i = 0; i < RL_PACKED_VECTORS; i++) {
        if (i && i >= rows) break;
        __builtin_memcpy(to + i * step, packed[i], RL_LANES);
    }
}
