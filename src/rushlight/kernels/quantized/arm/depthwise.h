/* The sums of a depthwise layer with any window: 16 channels at a time with NEON or Helium, and else 4. */
#include "kernels/quantized/layer.h"

#if defined(RL_NEON)
#define RL_DEPTHWISE_ROWS (RL_REGISTERS / 8)

RL_FUNCTION void rl_depthwise_rows(rl_int8_unit *u) {
    for (rl_size j = 0; j < u->strip.columns; j += 16) {
        for (rl_size row = 0; row < u->rows; row += RL_DEPTHWISE_ROWS) {
            const int8_t *b = rl_taps_of(u, u->b, j);
            const int32_t *from = u->so_far + row * u->so_far_step + j;
            int32x4_t sums[RL_DEPTHWISE_ROWS][4];
            RL_UNROLL for (int i = 0; i < RL_DEPTHWISE_ROWS; i++, from += u->so_far_step) {
                RL_UNROLL for (int v = 0; v < 4; v++) sums[i][v] = vld1q_s32(from + 4 * v);
            }
            const void *const *a = u->a + row;
            for (rl_size left = u->taps; left; left--, a += RL_DOT_ROWS, b += RL_PANEL) {
                int8x16_t weights = vld1q_s8(b);
                RL_UNROLL for (int i = 0; i < 2 * RL_DEPTHWISE_ROWS; i++) {
                    uint8x16_t bytes = vld1q_u8((const uint8_t *)a[i / 2] + j);
                    int16x8_t x = (int16x8_t)vmovl_u8(i % 2 ? vget_high_u8(bytes) : vget_low_u8(bytes));
                    int16x8_t w = vmovl_s8(i % 2 ? vget_high_s8(weights) : vget_low_s8(weights));
                    int32x4_t *half = sums[i / 2] + i % 2 * 2;
                    half[0] = vmlal_s16(half[0], vget_low_s16(x), vget_low_s16(w));
                    half[1] = vmlal_s16(half[1], vget_high_s16(x), vget_high_s16(w));
                }
            }
            int32_t *to = u->sums + row * RL_COLUMN_BLOCK + j;
            RL_UNROLL for (int i = 0; i < 4 * RL_DEPTHWISE_ROWS; i++)
                vst1q_s32(to + i / 4 * RL_COLUMN_BLOCK + i % 4 * 4, sums[i / 4][i % 4]);
        }
    }
}
#elif defined(RL_HELIUM)
#define RL_DEPTHWISE_ROWS 1

/* Widening products take the even lanes or the odd ones, so the sums are held apart in the same way. */
RL_FUNCTION void rl_depthwise_rows(rl_int8_unit *u) {
    for (rl_size row = 0; row < u->rows; row++) {
        for (rl_size j = 0; j < u->strip.columns; j += 16) {
            const int32_t *from = u->so_far + row * u->so_far_step + j;
            int32x4x2_t sums[] = {vld2q_s32(from), vld2q_s32(from + 8)};
            const int8_t *b = rl_taps_of(u, u->b, j);
            const void *const *a = u->a + row;
            rl_size taps = u->taps;
            do {
                RL_UNROLL for (int half = 0; half < 2; half++) {
                    int16x8_t x = (int16x8_t)vldrbq_u16((const uint8_t *)*a + j + 8 * half);
                    int16x8_t w = vldrbq_s16(b + 8 * half);
                    sums[half].val[0] = vaddq_s32(sums[half].val[0], vmullbq_int_s16(x, w));
                    sums[half].val[1] = vaddq_s32(sums[half].val[1], vmulltq_int_s16(x, w));
                }
                a += RL_DOT_ROWS, b += RL_PANEL;
            } while (--taps);
            RL_UNROLL for (int half = 0; half < 2; half++)
                vst2q_s32(u->sums + row * RL_COLUMN_BLOCK + j + 8 * half, sums[half]);
        }
    }
}
#elif RL_COMPACT
#define RL_DEPTHWISE_ROWS 1

RL_FUNCTION void rl_depthwise_rows(rl_int8_unit *u) {
    for (rl_size row = 0; row < u->rows; row++) {
        for (rl_size j = 0; j < u->strip.columns; j += 4) {
            const int32_t *from = u->so_far + row * u->so_far_step + j;
            int32_t sums[] = {from[0], from[1], from[2], from[3]};
            const int8_t *b = rl_taps_of(u, u->b, j);
            const void *const *a = u->a + row;
            rl_size taps = u->taps;
#if defined(RL_DSP)
            register int32_t s0 __asm__("r8") = sums[0], s1 __asm__("r9") = sums[1];
            register int32_t s2 __asm__("r10") = sums[2], s3 __asm__("r11") = sums[3];
            register const void *pixels __asm__("r4") = a, *w __asm__("r5") = b;
            register rl_size left __asm__("r6") = taps, channel __asm__("r12") = j;
            __asm__("1: ldr r0, [%[a]], %[a_step]\n ldr r2, [%[b]], %[b_step]\n ldr r0, [r0, %[j]]\n"
                    "sxtb16 r3, r2\n uxtb16 r1, r0\n smlabb %0, r1, r3, %0\n smlatt %2, r1, r3, %2\n"
                    "sxtb16 r3, r2, ror #8\n uxtb16 r1, r0, ror #8\n smlabb %1, r1, r3, %1\n smlatt %3, r1, r3, %3\n"
                    "subs %[taps], #1\n bne 1b"
                    : "+r"(s0), "+r"(s1), "+r"(s2), "+r"(s3), [a] "+r"(pixels), [b] "+r"(w), [taps] "+r"(left)
                    : [j] "r"(channel), [a_step] "i"(RL_DOT_ROWS * sizeof *a), [b_step] "i"(RL_PANEL)
                    : "r0", "r1", "r2", "r3", "cc", "memory");
            sums[0] = s0, sums[1] = s1, sums[2] = s2, sums[3] = s3;
#else
            do {
                const uint8_t *x = (const uint8_t *)*a + j;
                RL_UNROLL for (int i = 0; i < 4; i++) sums[i] = (int32_t)((uint32_t)sums[i] + (uint32_t)(x[i] * b[i]));
                a += RL_DOT_ROWS, b += RL_PANEL;
            } while (--taps);
#endif
            int32_t *to = u->sums + row * RL_COLUMN_BLOCK + j;
            RL_UNROLL for (int i = 0; i < 4; i++) to[i] = sums[i];
        }
    }
}
#endif
