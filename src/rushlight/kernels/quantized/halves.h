/* Bytes as 16-bit numbers, two in each lane, which is the narrowest that many processors multiply. */
#include "kernels/quantized/lanes.h"

typedef uint16_t rl_halves __attribute__((vector_size(sizeof(rl_vec))));
typedef int16_t rl_signed_halves __attribute__((vector_size(sizeof(rl_vec))));

#if defined(RL_DSP)
#define RL_DEFINE_WIDENING(name, instruction)                \
    RL_INLINE rl_halves name(rl_ints x) {                    \
        int32_t halves;                                      \
        __asm__(instruction : "=r"(halves) : "r"(x[0]));     \
        return (rl_halves)halves;                            \
    }
RL_DEFINE_WIDENING(rl_even_qvalues, "uxtb16 %0, %1")
RL_DEFINE_WIDENING(rl_odd_qvalues, "uxtb16 %0, %1, ror #8")
RL_DEFINE_WIDENING(rl_even_weights, "sxtb16 %0, %1")
RL_DEFINE_WIDENING(rl_odd_weights, "sxtb16 %0, %1, ror #8")
#else
RL_INLINE rl_halves rl_even_qvalues(rl_ints x) { return (rl_halves)x & 0xff; }
RL_INLINE rl_halves rl_odd_qvalues(rl_ints x) { return (rl_halves)x >> 8; }
RL_INLINE rl_halves rl_even_weights(rl_ints w) { return (rl_halves)((rl_signed_halves)((rl_halves)w << 8) >> 8); }
RL_INLINE rl_halves rl_odd_weights(rl_ints w) { return (rl_halves)((rl_signed_halves)w >> 8); }
#endif

/* Adds to each lane the products of its two signed halves. */
RL_INLINE rl_ints rl_add_products(rl_ints sums, rl_halves a, rl_halves b) {
#if defined(RL_AVX512)
    return (rl_ints)((rl_words)sums + (rl_words)_mm512_madd_epi16((__m512i)a, (__m512i)b));
#elif defined(RL_AVX2)
    return (rl_ints)((rl_words)sums + (rl_words)_mm256_madd_epi16((__m256i)a, (__m256i)b));
#elif defined(RL_SSE2)
    return (rl_ints)((rl_words)sums + (rl_words)_mm_madd_epi16((__m128i)a, (__m128i)b));
#elif defined(RL_SIMD128)
    return (rl_ints)((rl_words)sums + (rl_words)wasm_i32x4_dot_i16x8((v128_t)a, (v128_t)b));
#elif defined(RL_DSP)
    int32_t sum;
    __asm__("smlad %0, %1, %2, %3" : "=r"(sum) : "r"((int32_t)a), "r"((int32_t)b), "r"(sums[0]));
    return (rl_ints){sum};
#else
    rl_ints low = ((rl_ints)((rl_words)a << 16) >> 16) * ((rl_ints)((rl_words)b << 16) >> 16);
    return (rl_ints)((rl_words)sums + (rl_words)low + (rl_words)(((rl_ints)a >> 16) * ((rl_ints)b >> 16)));
#endif
}
