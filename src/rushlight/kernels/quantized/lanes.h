/* Narrow numbers to and from the 32-bit lanes of a vector. Loads are always whole: their buffers have room to spare. */
typedef uint32_t rl_words __attribute__((vector_size(sizeof(rl_vec))));
typedef uint8_t rl_bytes __attribute__((vector_size(RL_LANES)));
typedef int8_t rl_signed_bytes __attribute__((vector_size(RL_LANES)));

#define RL_DEFINE_LOAD(name, type)              \
    RL_INLINE type name(const void *from) {     \
        type lanes;                             \
        __builtin_memcpy(&lanes, from, sizeof lanes); \
        return lanes;                           \
    }
RL_DEFINE_LOAD(rl_load_ints, rl_ints)
RL_DEFINE_LOAD(rl_load_bytes, rl_bytes)
RL_DEFINE_LOAD(rl_load_signed_bytes, rl_signed_bytes)

RL_INLINE void rl_store_ints(void *to, rl_ints x) { __builtin_memcpy(to, &x, sizeof x); }
RL_INLINE rl_vec rl_as_floats(rl_ints x) { return __builtin_convertvector(x, rl_vec); }

/* rl_nearest takes halves to the even neighbour, for numbers below 2^22. rl_narrow takes 0 to 255. */
#if defined(RL_AVX512)
RL_INLINE rl_ints rl_load_qvalues(const uint8_t *from) {
    return (rl_ints)_mm512_cvtepu8_epi32((__m128i)rl_load_bytes(from));
}
RL_INLINE rl_ints rl_load_int8(const int8_t *from) {
    return (rl_ints)_mm512_cvtepi8_epi32((__m128i)rl_load_bytes(from));
}
RL_INLINE rl_ints rl_nearest(rl_vec x) { return (rl_ints)_mm512_cvtps_epi32(x); }
RL_INLINE rl_bytes rl_narrow(rl_ints x) { return (rl_bytes)_mm512_cvtepi32_epi8((__m512i)x); }
#elif defined(RL_AVX2)
RL_INLINE rl_ints rl_load_qvalues(const uint8_t *from) { return (rl_ints)_mm256_cvtepu8_epi32(_mm_loadu_si64(from)); }
RL_INLINE rl_ints rl_load_int8(const int8_t *from) { return (rl_ints)_mm256_cvtepi8_epi32(_mm_loadu_si64(from)); }
RL_INLINE rl_ints rl_nearest(rl_vec x) { return (rl_ints)_mm256_cvtps_epi32(x); }

RL_INLINE rl_bytes rl_narrow(rl_ints x) {
    __m128i halves = _mm_packs_epi32(_mm256_castsi256_si128((__m256i)x), _mm256_extracti128_si256((__m256i)x, 1));
    return (rl_bytes)_mm_cvtsi128_si64(_mm_packus_epi16(halves, halves));
}
#else
RL_INLINE rl_ints rl_load_qvalues(const uint8_t *from) { return __builtin_convertvector(rl_load_bytes(from), rl_ints); }
RL_INLINE rl_ints rl_load_int8(const int8_t *from) {
    return __builtin_convertvector(rl_load_signed_bytes(from), rl_ints);
}
RL_INLINE rl_ints rl_nearest(rl_vec x) { return (rl_ints)(x + 0x1.8p23f) - 0x4b400000; }
RL_INLINE rl_bytes rl_narrow(rl_ints x) { return __builtin_convertvector(x, rl_bytes); }
#endif

RL_INLINE void rl_store_qvalues(uint8_t *to, rl_ints x, rl_size count) {
    rl_bytes qvalues = rl_narrow(x);
    if (count == RL_LANES) {
        __builtin_memcpy(to, &qvalues, sizeof qvalues);
    } else {
        for (rl_size lane = 0; lane < count; lane++) to[lane] = qvalues[lane];
    }
}
