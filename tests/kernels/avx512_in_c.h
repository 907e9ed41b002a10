/* The AVX-512 intrinsics that the kernels use, lane by lane as Intel's manual defines them, for processors without. */
#include <stdint.h>

typedef float __m512 __attribute__((vector_size(64)));
typedef long long __m512i __attribute__((vector_size(64)));
typedef long long __m256i __attribute__((vector_size(32)));
typedef long long __m128i __attribute__((vector_size(16)));
typedef uint16_t __mmask16;

typedef union {
    __m512 ps;
    __m512i si;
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
