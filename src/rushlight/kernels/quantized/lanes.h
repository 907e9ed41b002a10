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
RL_DEFINE_LOAD(rl_load_quad, int32_t)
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
#if defined(RL_NEON) && defined(__aarch64__)
RL_INLINE rl_ints rl_nearest(rl_vec x) { return (rl_ints)vcvtnq_s32_f32(x); }
#else
RL_INLINE rl_ints rl_nearest(rl_vec x) { return (rl_ints)(x + 0x1.8p23f) - 0x4b400000; }
#endif
RL_INLINE rl_bytes rl_narrow(rl_ints x) { return __builtin_convertvector(x, rl_bytes); }
#endif

/* The quantized values that are nearest to so many steps from the zero, however many those are. */
RL_INLINE rl_ints rl_saturated(rl_vec steps, rl_size zero) {
#if defined(RL_DSP) && defined(__ARM_FP)
    float rounded = steps[0];
    int32_t qvalue;
    __asm__("vcvtr.s32.f32 %1, %1\n vmov %0, %1\n qadd %0, %0, %2\n usat %0, #8, %0"
            : "=&r"(qvalue), "+t"(rounded)
            : "r"(zero));
    return (rl_ints){qvalue};
#else
    return rl_nearest(rl_clamp(steps, rl_splat((float)-zero), rl_splat((float)(255 - zero)))) + (int32_t)zero;
#endif
}

RL_INLINE void rl_store_qvalues(uint8_t *to, rl_ints x, rl_size count) {
    rl_bytes qvalues = rl_narrow(x);
    if (count == RL_LANES) {
        __builtin_memcpy(to, &qvalues, sizeof qvalues);
    } else {
        for (rl_size lane = 0; lane < count; lane++) to[lane] = qvalues[lane];
    }
}

#if defined(RL_NEON)
/* The nearest to four vectors of steps from the zero, however large they are. */
RL_INLINE uint8x16_t rl_sixteen_qvalues(const rl_vec *steps, rl_size zero) {
    int16x4_t parts[4];
    RL_UNROLL for (int v = 0; v < 4; v++) {
#if defined(__aarch64__)
        parts[v] = vqmovn_s32((int32x4_t)rl_nearest(steps[v]));
#else
        parts[v] = vmovn_s32((int32x4_t)rl_nearest(rl_clamp(steps[v], rl_splat(-256), rl_splat(256))));
#endif
    }
    const int16x8_t zeros = vdupq_n_s16((int16_t)zero);
    return vcombine_u8(vqmovun_s16(vqaddq_s16(vcombine_s16(parts[0], parts[1]), zeros)),
                       vqmovun_s16(vqaddq_s16(vcombine_s16(parts[2], parts[3]), zeros)));
}

RL_INLINE uint16x4_t rl_quarter_of(uint8x16_t bytes, int quarter) {
    uint16x8_t half = vmovl_u8(quarter < 2 ? vget_low_u8(bytes) : vget_high_u8(bytes));
    return quarter % 2 ? vget_high_u16(half) : vget_low_u16(half);
}

RL_INLINE void rl_store_bytes(uint8_t *to, uint8x16_t bytes, rl_size count) {
    if (count == 16) vst1q_u8(to, bytes);
    RL_UNROLL for (int part = 8; part; part /= 2) {
        if (!(count & part)) continue;
        __builtin_memcpy(to, &bytes, (size_t)part), to += part;
        bytes = part == 8 ? vextq_u8(bytes, bytes, 8) : (uint8x16_t)((uint64x2_t)bytes >> 8 * part % 64);
    }
}
#endif
