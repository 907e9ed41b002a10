/* NEON with dot products of bytes, which only the quantized kernels use. */
#include "kernels/isa/neon.h"

#define RL_CAN_RUN_DOTPROD rl_has_dotprod()
#define RL_DOT_BIAS 128 /* It takes both sides signed. */
#define RL_DOT(sums, x, w) rl_signed_dot((int32x4_t)(sums), (int8x16_t)((uint8x16_t)(x) ^ 0x80), (int8x16_t)(w))

RL_INLINE int32x4_t rl_signed_dot(int32x4_t sums, int8x16_t x, int8x16_t w) {
#if defined(__clang__) && __clang_major__ < 16 /* There, only a flag brings in the intrinsic. */
    __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(x), "w"(w));
    return sums;
#else
    return vdotq_s32(sums, x, w);
#endif
}
