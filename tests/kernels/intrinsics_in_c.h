/* The intrinsics of the AVX-512 and AVX-VNNI kernels, lane by lane as Intel's manual defines them. */
#include <stdint.h>

typedef float __m512 __attribute__((vector_size(64)));
typedef float __m256 __attribute__((vector_size(32)));
typedef long long __m512i __attribute__((vector_size(64)));
typedef long long __m256i __attribute__((vector_size(32)));
typedef long long __m128i __attribute__((vector_size(16)));
typedef uint16_t __mmask16;

typedef union {
    __m512 ps;
    __m512i si;
    __m256 half_ps;
    __m256i half;
    __m128i quarter;
    float f32[16];
    int32_t i32[16];
    int16_t i16[32];
    uint16_t u16[32];
    int8_t i8[64];
    uint8_t u8[64];
} mock_lanes;

#define DEFINE(result, name, parameters, a_is, b_is, count, each) \
    static inline __typeof__((mock_lanes){0}.result) name parameters {     \
        mock_lanes a = {a_is}, b = {b_is}, y;                              \
        for (int i = 0; i < count; i++) each;                         \
        return (void)a, (void)b, y.result;                            \
    }

static inline int16_t saturated(int x) { return (int16_t)(x > INT16_MAX ? INT16_MAX : x < INT16_MIN ? INT16_MIN : x); }

static inline int32_t nearest(float x) {
    return x > -0x1p31f && x < 0x1p31f ? (int32_t)(((double)x + 0x1.8p52) - 0x1.8p52) : INT32_MIN;
}

static inline float from_half(uint16_t bits) {
    int exponent = bits >> 10 & 31;
    double size = (double)((bits & 1023) + (exponent ? 1024 : 0)) * (double)(1 << (exponent ? exponent : 1)) * 0x1p-25;
    return (float)(bits >> 15 ? -size : size);
}

static inline int32_t add_quad(int32_t sum, const uint8_t *a, const int8_t *b) {
    return (int32_t)((uint32_t)sum + (uint32_t)(a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]));
}

DEFINE(ps, _mm512_set1_ps, (float x), {0}, {0}, 16, y.f32[i] = x)
DEFINE(si, _mm512_set1_epi16, (short x), {0}, {0}, 32, y.i16[i] = x)
DEFINE(ps, _mm512_fmadd_ps, (__m512 p, __m512 q, __m512 r), {0}, {0}, 16,
       y.f32[i] = (float)((double)p[i] * q[i] + r[i]))
DEFINE(ps, _mm512_min_ps, (__m512 p, __m512 q), {0}, {0}, 16, y.f32[i] = p[i] < q[i] ? p[i] : q[i])
DEFINE(ps, _mm512_max_ps, (__m512 p, __m512 q), {0}, {0}, 16, y.f32[i] = p[i] > q[i] ? p[i] : q[i])
DEFINE(ps, _mm512_permutex2var_ps, (__m512 p, __m512i places, __m512 q), .si = places, {0}, 16,
       y.f32[i] = (a.i32[i] & 16 ? q : p)[a.i32[i] & 15])
DEFINE(half_ps, _mm256_permutevar8x32_ps, (__m256 p, __m256i places), .half = places, {0}, 8,
       y.f32[i] = p[a.i32[i] & 7])
DEFINE(ps, _mm512_permutexvar_ps, (__m512i places, __m512 p), .si = places, {0}, 16, y.f32[i] = p[a.i32[i] & 15])
DEFINE(ps, _mm512_floor_ps, (__m512 p), {0}, {0}, 16, y.f32[i] = __builtin_floorf(p[i]))
DEFINE(half_ps, _mm256_floor_ps, (__m256 p), {0}, {0}, 8, y.f32[i] = __builtin_floorf(p[i]))
DEFINE(ps, _mm512_sqrt_ps, (__m512 p), {0}, {0}, 16, y.f32[i] = __builtin_sqrtf(p[i]))
DEFINE(ps, _mm512_maskz_loadu_ps, (__mmask16 mask, const float *from), {0}, {0}, 16,
       y.f32[i] = mask >> i & 1 ? from[i] : 0)
DEFINE(si, _mm512_cvtps_epi32, (__m512 p), {0}, {0}, 16, y.i32[i] = nearest(p[i]))
DEFINE(si, _mm512_cvtepu8_epi32, (__m128i p), .quarter = p, {0}, 16, y.i32[i] = a.u8[i])
DEFINE(si, _mm512_cvtepi8_epi32, (__m128i p), .quarter = p, {0}, 16, y.i32[i] = a.i8[i])
DEFINE(quarter, _mm512_cvtepi32_epi8, (__m512i p), .si = p, {0}, 16, y.u8[i] = (uint8_t)a.i32[i])
DEFINE(ps, _mm512_cvtph_ps, (__m256i p), .half = p, {0}, 16, y.f32[i] = from_half(a.u16[i]))
DEFINE(half, _mm256_loadu_si256, (const void *from), {0}, {0}, 32, y.u8[i] = ((const uint8_t *)from)[i])
DEFINE(si, _mm512_maddubs_epi16, (__m512i p, __m512i q), .si = p, .si = q, 32,
       y.i16[i] = saturated(a.u8[2 * i] * b.i8[2 * i] + a.u8[2 * i + 1] * b.i8[2 * i + 1]))
DEFINE(si, _mm512_madd_epi16, (__m512i p, __m512i q), .si = p, .si = q, 16,
       y.i32[i] = a.i16[2 * i] * b.i16[2 * i] + a.i16[2 * i + 1] * b.i16[2 * i + 1])
DEFINE(si, _mm512_dpbusd_epi32, (__m512i sums, __m512i p, __m512i q), .si = p, .si = q, 16,
       y.i32[i] = add_quad((mock_lanes){.si = sums}.i32[i], a.u8 + 4 * i, b.i8 + 4 * i))

static inline void _mm512_mask_storeu_ps(float *to, __mmask16 mask, __m512 x) {
    for (int i = 0; i < 16; i++) {
        if (mask >> i & 1) to[i] = x[i];
    }
}

static inline int clamped(int x, int low, int high) { return x < low ? low : x > high ? high : x; }

DEFINE(half_ps, _mm256_set1_ps, (float x), {0}, {0}, 8, y.f32[i] = x)
DEFINE(half, _mm256_set1_epi32, (int x), {0}, {0}, 8, y.i32[i] = x)
DEFINE(half_ps, _mm256_fmadd_ps, (__m256 p, __m256 q, __m256 r), {0}, {0}, 8,
       y.f32[i] = (float)((double)p[i] * q[i] + r[i]))
DEFINE(half_ps, _mm256_min_ps, (__m256 p, __m256 q), {0}, {0}, 8, y.f32[i] = p[i] < q[i] ? p[i] : q[i])
DEFINE(half_ps, _mm256_max_ps, (__m256 p, __m256 q), {0}, {0}, 8, y.f32[i] = p[i] > q[i] ? p[i] : q[i])
DEFINE(half_ps, _mm256_sqrt_ps, (__m256 p), {0}, {0}, 8, y.f32[i] = __builtin_sqrtf(p[i]))
DEFINE(half, _mm256_cmpgt_epi32, (__m256i p, __m256i q), .half = p, .half = q, 8, y.i32[i] = -(a.i32[i] > b.i32[i]))
DEFINE(half_ps, _mm256_loadu_ps, (const float *from), {0}, {0}, 8, y.f32[i] = from[i])
DEFINE(half_ps, _mm256_maskload_ps, (const float *from, __m256i mask), .half = mask, {0}, 8,
       y.f32[i] = a.i32[i] < 0 ? from[i] : 0)
DEFINE(quarter, _mm_loadu_si64, (const void *from), {0}, {0}, 16, y.u8[i] = i < 8 ? ((const uint8_t *)from)[i] : 0)
DEFINE(half, _mm256_cvtps_epi32, (__m256 p), {0}, {0}, 8, y.i32[i] = nearest(p[i]))
DEFINE(half, _mm256_cvtepu8_epi32, (__m128i p), .quarter = p, {0}, 8, y.i32[i] = a.u8[i])
DEFINE(half, _mm256_cvtepi8_epi32, (__m128i p), .quarter = p, {0}, 8, y.i32[i] = a.i8[i])
DEFINE(quarter, _mm256_extracti128_si256, (__m256i p, int which), .half = p, {0}, 4, y.i32[i] = a.i32[4 * which + i])
DEFINE(quarter, _mm_packs_epi32, (__m128i p, __m128i q), .quarter = p, .quarter = q, 8,
       y.i16[i] = saturated(i < 4 ? a.i32[i] : b.i32[i - 4]))
DEFINE(quarter, _mm_packus_epi16, (__m128i p, __m128i q), .quarter = p, .quarter = q, 16,
       y.u8[i] = (uint8_t)clamped(i < 8 ? a.i16[i] : b.i16[i - 8], 0, 255))

/* Wider packs work on each 128 bits apart. */
#define DEFINE_PACKING(prefix, type, field, bytes)                                                            \
    DEFINE(field, prefix##_packs_epi32, (type p, type q), .field = p, .field = q, bytes / 2,                  \
           y.i16[i] = saturated((i % 8 < 4 ? a : b).i32[i / 8 * 4 + i % 4]))                                  \
    DEFINE(field, prefix##_packus_epi16, (type p, type q), .field = p, .field = q, bytes,                     \
           y.u8[i] = (uint8_t)clamped((i % 16 < 8 ? a : b).i16[i / 16 * 8 + i % 8], 0, 255))                  \
    DEFINE(field, prefix##_adds_epi16, (type p, type q), .field = p, .field = q, bytes / 2,                   \
           y.i16[i] = saturated(a.i16[i] + b.i16[i]))
DEFINE_PACKING(_mm256, __m256i, half, 32)
DEFINE_PACKING(_mm512, __m512i, si, 64)
DEFINE(half, _mm256_set1_epi16, (short x), {0}, {0}, 16, y.i16[i] = x)
DEFINE(half, _mm256_madd_epi16, (__m256i p, __m256i q), .half = p, .half = q, 8,
       y.i32[i] = a.i16[2 * i] * b.i16[2 * i] + a.i16[2 * i + 1] * b.i16[2 * i + 1])
DEFINE(half, _mm256_dpbusd_avx_epi32, (__m256i sums, __m256i p, __m256i q), .half = p, .half = q, 8,
       y.i32[i] = add_quad((mock_lanes){.half = sums}.i32[i], a.u8 + 4 * i, b.i8 + 4 * i))

#define _mm256_setr_epi32(...) ((mock_lanes){.i32 = {__VA_ARGS__}}.half)
#define _mm256_castsi256_si128(p) _mm256_extracti128_si256(p, 0)
#define _mm_cvtsi128_si64(p) ((p)[0])
#define _mm256_storeu_ps(to, x) _mm256_maskstore_ps(to, _mm256_set1_epi32(-1), x)

static inline void _mm256_maskstore_ps(float *to, __m256i mask, __m256 x) {
    for (int i = 0; i < 8; i++) {
        if ((mock_lanes){.half = mask}.i32[i] < 0) to[i] = x[i];
    }
}
