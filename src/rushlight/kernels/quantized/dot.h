/* Products of unsigned inputs and signed weights, summed into 32-bit lanes. A lane holds a quad: four along the depth.

   Weights are rounded so that in two quads side by side, the four at places 0, 1, 4 and 5 have positive parts that add
   up to at most 128, and negative parts likewise; and so have the other four. Their products with any inputs then add up
   within 16 bits. A processor with no dot product thus saves half of its widening, never saturates, and gives the same
   integers as one that has it.

     RL_DOT_ROWS, RL_DOT_VECTORS  the largest tile whose sums stay in registers
     rl_add_quads(sums, x, w, n)  adds 1 to RL_DOT_QUADS quads of (x - RL_DOT_BIAS) * w
     rl_multiply(inputs, weights) on whole lanes */
#include "kernels/quantized/halves.h"

#ifndef RL_DOT_BIAS
#define RL_DOT_BIAS 0
#endif

#if defined(RL_DOT)
#define RL_DOT_ROWS RL_TILE_ROWS
#define RL_DOT_VECTORS RL_TILE_VECTORS
#define RL_DOT_QUADS 1

RL_INLINE rl_ints rl_add_quads(rl_ints sums, const rl_ints *x, const rl_ints *w, int quads) {
    return (void)quads, (rl_ints)RL_DOT(sums, x[0], w[0]);
}
#elif defined(RL_SSE2) || defined(RL_SIMD128) || RL_COMPACT
#define RL_DOT_ROWS (RL_COMPACT ? 2 : 4)
#define RL_DOT_VECTORS 2
#define RL_DOT_QUADS 1

RL_INLINE rl_ints rl_add_quads(rl_ints sums, const rl_ints *x, const rl_ints *w, int quads) {
    (void)quads;
    sums = rl_add_products(sums, rl_even_qvalues(x[0]), rl_even_weights(w[0]));
    return rl_add_products(sums, rl_odd_qvalues(x[0]), rl_odd_weights(w[0]));
}
#else
#define RL_DOT_QUADS 2

/* rl_pair_sums adds the products of neighbouring bytes, and rl_add_halves the halves of each lane. */
#if defined(RL_AVX512)
#define RL_DOT_ROWS 4
#define RL_DOT_VECTORS 4
RL_INLINE rl_halves rl_pair_sums(rl_ints x, rl_ints w) {
    return (rl_halves)_mm512_maddubs_epi16((__m512i)x, (__m512i)w);
}
RL_INLINE rl_ints rl_add_halves(rl_halves x) { return (rl_ints)_mm512_madd_epi16((__m512i)x, _mm512_set1_epi16(1)); }
#elif defined(RL_AVX2)
#define RL_DOT_ROWS 3
#define RL_DOT_VECTORS 2
RL_INLINE rl_halves rl_pair_sums(rl_ints x, rl_ints w) {
    return (rl_halves)_mm256_maddubs_epi16((__m256i)x, (__m256i)w);
}
RL_INLINE rl_ints rl_add_halves(rl_halves x) { return (rl_ints)_mm256_madd_epi16((__m256i)x, _mm256_set1_epi16(1)); }
#else
#define RL_DOT_ROWS 4
#define RL_DOT_VECTORS 2

RL_INLINE rl_halves rl_pair_sums(rl_ints x, rl_ints w) {
    return rl_even_qvalues(x) * rl_even_weights(w) + rl_odd_qvalues(x) * rl_odd_weights(w);
}

RL_INLINE rl_ints rl_add_halves(rl_halves x) {
#if defined(RL_NEON)
    return vpaddlq_s16((int16x8_t)x);
#else
    return ((rl_ints)((rl_words)x << 16) >> 16) + ((rl_ints)x >> 16);
#endif
}
#endif

RL_INLINE rl_ints rl_add_quads(rl_ints sums, const rl_ints *x, const rl_ints *w, int quads) {
    rl_halves pairs = rl_pair_sums(x[0], w[0]);
    if (quads == 2) pairs += rl_pair_sums(x[1], w[1]);
    return (rl_ints)((rl_words)sums + (rl_words)rl_add_halves(pairs));
}
#endif

/* A quantized value's upper half is 0, so the quicker product of halves serves. */
RL_INLINE rl_ints rl_multiply(rl_ints qvalues, rl_ints weights) {
#if defined(RL_AVX512)
    return (rl_ints)_mm512_madd_epi16((__m512i)qvalues, (__m512i)weights);
#elif defined(RL_AVX2)
    return (rl_ints)_mm256_madd_epi16((__m256i)qvalues, (__m256i)weights);
#elif defined(RL_SSE2) || defined(RL_SIMD128)
    return rl_add_products((rl_ints){0}, (rl_halves)qvalues, (rl_halves)weights);
#else
    return qvalues * weights;
#endif
}
