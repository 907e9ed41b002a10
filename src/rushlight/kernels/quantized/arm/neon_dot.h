/* What dot.h asks for, with NEON. Arm multiplies like signs until i8mm, so the inputs are made signed first. */
#include "kernels/quantized/lanes.h"

#if defined(RL_NEON)
#if defined(RL_I8MM)
#define RL_DOT_BIAS 0
#define RL_BYTE_DOT "usdot"
#else
#define RL_DOT_BIAS 128
#define RL_BYTE_DOT "sdot"
#endif
#define RL_DOT(sums, x, w) rl_dot((int32x4_t)(sums), rl_biased((uint8x16_t)(x)), (int8x16_t)(w))

RL_INLINE int8x16_t rl_biased(uint8x16_t x) { return (int8x16_t)(x ^ RL_DOT_BIAS); }

RL_INLINE int32x4_t rl_add_neighbours(int32x4_t a, int32x4_t b) {
#if defined(__aarch64__)
    return vpaddq_s32(a, b);
#else
    return vcombine_s32(vpadd_s32(vget_low_s32(a), vget_high_s32(a)), vpadd_s32(vget_low_s32(b), vget_high_s32(b)));
#endif
}

#if defined(RL_DOTPROD)
#define RL_DOT_ROWS 12

/* In assembly, since compilers disagree about which flags bring in the intrinsics. Each lane of `w` is multiplied by
   the one quad of `x` at `lane`. */
#define RL_DEFINE_BY_LANE(name, instruction)                                                         \
    RL_INLINE int32x4_t name(int32x4_t sums, int8x16_t w, int8x16_t x, int lane) {                   \
        if (lane == 0) __asm__(instruction " %0.4s, %1.16b, %2.4b[0]" : "+w"(sums) : "w"(w), "w"(x)); \
        if (lane == 1) __asm__(instruction " %0.4s, %1.16b, %2.4b[1]" : "+w"(sums) : "w"(w), "w"(x)); \
        if (lane == 2) __asm__(instruction " %0.4s, %1.16b, %2.4b[2]" : "+w"(sums) : "w"(w), "w"(x)); \
        if (lane == 3) __asm__(instruction " %0.4s, %1.16b, %2.4b[3]" : "+w"(sums) : "w"(w), "w"(x)); \
        return sums;                                                                                 \
    }
RL_DEFINE_BY_LANE(rl_unsigned_dot_by_lane, "udot")
#if defined(RL_I8MM)
RL_DEFINE_BY_LANE(rl_dot_by_lane, "sudot")
#else
RL_DEFINE_BY_LANE(rl_dot_by_lane, "sdot")
#endif

RL_INLINE int32x4_t rl_dot(int32x4_t sums, int8x16_t x, int8x16_t w) {
    __asm__(RL_BYTE_DOT " %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(x), "w"(w));
    return sums;
}
#else
#define RL_DOT_ROWS 4

/* Keeps a vector whole. Clang would load it lane by lane, or keep half of it and move the other operand's halves. */
RL_INLINE int32x4_t rl_as_loaded(int32x4_t lanes) {
#if defined(__aarch64__)
    __asm__ volatile("" : "+w"(lanes));
#endif
    return lanes;
}

RL_INLINE int8x16_t rl_in_every_lane(int32_t quad) { return (int8x16_t)rl_as_loaded(vdupq_n_s32(quad)); }

RL_INLINE int32x4_t rl_dot(int32x4_t sums, int8x16_t x, int8x16_t w) {
    int32x4_t low = vpaddlq_s16(vmull_s8(vget_low_s8(x), vget_low_s8(w)));
    return vaddq_s32(sums, rl_add_neighbours(low, vpaddlq_s16(vmull_s8(vget_high_s8(x), vget_high_s8(w)))));
}
#endif
#endif
