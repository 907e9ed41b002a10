/* Products of unsigned inputs and signed weights, summed into 32-bit lanes. A lane holds a quad: four along the depth.

   A processor with no dot product is quickest if several products may be added in 16 bits. So weights can be rounded
   with headroom: those that share a 16-bit sum have positive parts that add up to at most 128, and negative parts
   likewise. Such a sum never saturates, and every processor gives the same integers.

     RL_DOT_ROWS, RL_DOT_VECTORS           the largest tile whose sums stay in registers
     rl_add_quads(sums, x, w, n, sharing)  adds 1 to RL_DOT_QUADS quads of (x - RL_DOT_BIAS) * w
     rl_multiply(inputs, weights)          on whole lanes */
#include "kernels/quantized/arm/neon_dot.h"
#include "kernels/quantized/halves.h"

/* How many weights may share a 16-bit sum. Pairs are neighbours, and fours are at 0, 1, 4 and 5 of two quads. */
enum { RL_ALONE = 1, RL_IN_PAIRS = 2, RL_IN_FOURS = 4 };

#ifndef RL_DOT_BIAS
#define RL_DOT_BIAS 0
#endif

#if defined(RL_NEON)
#define RL_DOT_QUADS 1
#elif defined(RL_DOT)
#define RL_DOT_ROWS RL_TILE_ROWS
#define RL_DOT_VECTORS RL_TILE_VECTORS
#define RL_DOT_QUADS 1
#elif defined(RL_SSE2) || defined(RL_SIMD128) || RL_COMPACT
#if defined(RL_DSP) && !defined(RL_HELIUM)
#define RL_DOT_ROWS 2
#else
#define RL_DOT_ROWS 4
#endif
#define RL_DOT_VECTORS 2
#define RL_DOT_QUADS 1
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

RL_INLINE rl_ints rl_add_halves(rl_halves x) { return ((rl_ints)((rl_words)x << 16) >> 16) + ((rl_ints)x >> 16); }
#endif
#endif

/* Whether weights with headroom take a quicker way than those without. */
#if RL_DOT_QUADS > 1 || (defined(RL_NEON) && !defined(RL_DOTPROD)) || defined(RL_PAIRED_DOT)
#define RL_USES_HEADROOM 1
#endif

RL_INLINE rl_ints rl_add_quads(rl_ints sums, const rl_ints *x, const rl_ints *w, int quads, int sharing) {
    (void)quads, (void)sharing;
#if defined(RL_DOT)
    return (rl_ints)RL_DOT(sums, x[0], w[0]);
#elif defined(RL_PAIRED_DOT)
    if (sharing != RL_ALONE) return (rl_ints)RL_PAIRED_DOT(sums, x[0], w[0]);
    sums = rl_add_products(sums, rl_even_qvalues(x[0]) - (uint16_t)RL_DOT_BIAS, rl_even_weights(w[0]));
    return rl_add_products(sums, rl_odd_qvalues(x[0]) - (uint16_t)RL_DOT_BIAS, rl_odd_weights(w[0]));
#else
#if RL_DOT_QUADS > 1
    if (sharing != RL_ALONE) {
        rl_halves pairs = rl_pair_sums(x[0], w[0]);
        if (quads == 2) pairs += rl_pair_sums(x[1], w[1]);
        return (rl_ints)((rl_words)sums + (rl_words)rl_add_halves(pairs));
    }
#endif
    sums = rl_add_products(sums, rl_even_qvalues(x[0]), rl_even_weights(w[0]));
    return rl_add_products(sums, rl_odd_qvalues(x[0]), rl_odd_weights(w[0]));
#endif
}

RL_INLINE rl_ints rl_splat_quad(const uint8_t *from) { return (rl_ints){0} + rl_load_quad(from); }

/* A quantized value's upper half is 0, so the quicker product of halves serves. */
RL_INLINE rl_ints rl_multiply(rl_ints qvalues, rl_ints weights) {
#if defined(RL_AVX512) || defined(RL_AVX2) || defined(RL_SSE2) || defined(RL_SIMD128)
    return rl_add_products((rl_ints){0}, (rl_halves)qvalues, (rl_halves)weights);
#else
    return qvalues * weights;
#endif
}
