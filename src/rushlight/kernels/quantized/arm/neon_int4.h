/* int4_tile.h, with NEON. Nibbles are multiplied unsigned, as they are stored, which is the least
   unpacking. So 8 times the sum of a group's inputs is taken off afterwards. */
#include "kernels/gemm/gemm.h"
#include "kernels/quantized/dot.h"

#if defined(RL_NEON)
#define RL_INT4_VECTORS 4
#define RL_INT4_UNIT 1
#define RL_INT4_BIAS 0

#if defined(RL_DOTPROD)
#define RL_INT4_ROWS 4

/* Adds 8 times each of 16 inputs to some lane. */
RL_INLINE int32x4_t rl_add_eightfold(int32x4_t sums, const uint8_t *x) {
    return rl_unsigned_dot_by_lane(sums, (int8x16_t)vld1q_u8(x), vdupq_n_s8(8), 0);
}

RL_INLINE void rl_add_int4_run(int32x4_t sums[][4], const uint8_t *const *x, rl_size k, const uint8_t *b, int height) {
    RL_UNROLL for (int line = 0; line < 4; line++) {
        RL_UNROLL for (int j = 0; j < 4; j++) {
            uint8x16_t packed = vld1q_u8(b + line * 4 * RL_PANEL + 16 * j), low = packed & 15, high = packed >> 4;
            RL_UNROLL for (int i = 0; i < height; i++) {
                int8x16_t quads = (int8x16_t)vld1q_u8(x[i] + k + line / 2 * 16);
                sums[i][j] = rl_unsigned_dot_by_lane(sums[i][j], (int8x16_t)low, quads, line % 2 * 2);
                sums[i][j] = rl_unsigned_dot_by_lane(sums[i][j], (int8x16_t)high, quads, line % 2 * 2 + 1);
            }
        }
    }
}
#else
#define RL_INT4_ROWS (RL_REGISTERS / 16)

RL_INLINE int32x4_t rl_add_eightfold(int32x4_t sums, const uint8_t *x) {
    return (int32x4_t)vpadalq_u16((uint32x4_t)sums, vshlq_n_u16(vpaddlq_u8(vld1q_u8(x)), 3));
}

/* A 16-bit lane has room for its eight products of a run. */
RL_INLINE void rl_add_int4_run(int32x4_t sums[][4], const uint8_t *const *x, rl_size k, const uint8_t *b, int height) {
    uint16x8_t parts[RL_INT4_ROWS][4][2];
    RL_UNROLL for (int i = 0; i < 8 * height; i++) parts[i / 8][i / 2 % 4][i % 2] = vdupq_n_u16(0);
    for (int line = 0; line < 4; line++, k += 8, b += 4 * RL_PANEL) {
        RL_UNROLL for (int j = 0; j < 8; j++) {
            uint8x16_t packed = vld1q_u8(b + j / 2 * 16), w = j % 2 ? packed >> 4 : packed & 15;
            RL_UNROLL for (int i = 0; i < height; i++) {
                uint8x16_t quad = (uint8x16_t)rl_in_every_lane(rl_load_quad(x[i] + k + j % 2 * 4));
                uint16x8_t *part = parts[i][j / 2];
                part[0] = vmlal_u8(part[0], vget_low_u8(quad), vget_low_u8(w));
                part[1] = vmlal_u8(part[1], vget_high_u8(quad), vget_high_u8(w));
            }
        }
    }
    RL_UNROLL for (int i = 0; i < 4 * height; i++) {
        const uint16x8_t *part = parts[i / 4][i % 4];
        sums[i / 4][i % 4] += rl_add_neighbours((int32x4_t)vpaddlq_u16(part[0]), (int32x4_t)vpaddlq_u16(part[1]));
    }
}
#endif

RL_INLINE int32x4_t rl_widened_quarter(int8x16_t bytes, int quarter) {
    int16x8_t half = vmovl_s8(quarter < 2 ? vget_low_s8(bytes) : vget_high_s8(bytes));
    return vmovl_s16(quarter % 2 ? vget_high_s16(half) : vget_low_s16(half));
}

/* The four vectors are one panel, which lies in one piece, so the processor fetches it unasked. */
RL_INLINE void rl_int4_tile(rl_vec totals[][RL_INT4_VECTORS], const uint8_t *const *x, const uint8_t *const *panels,
                            const int8_t *const *multipliers, rl_size depth, rl_size group, uintptr_t ahead,
                            int height) {
    const uint8_t *b = panels[0];
    (void)ahead;
    for (rl_size k = 0, at = 0; k < depth; at += RL_PANEL) {
        const uint8_t *scales = b;
        const rl_size first = k, end = k + group;
        int32x4_t sums[RL_INT4_ROWS][4], extra = vdupq_n_s32(0);
        RL_UNROLL for (int i = 0; i < 4 * height; i++) sums[i / 4][i % 4] = extra;
        if (!multipliers) b += 4 * RL_PANEL;
        do {
            rl_add_int4_run(sums, x, k, b, height);
            if (height == 1) extra = rl_add_eightfold(rl_add_eightfold(extra, x[0] + k), x[0] + k + 16);
        } while (b += 16 * RL_PANEL, (k += 32) < end);
        RL_UNROLL for (int i = 0; i < height; i++, extra = vdupq_n_s32(0)) {
            /* Several rows leave no registers for it meanwhile. */
            for (rl_size at = first; height > 1 && at < end; at += 16) extra = rl_add_eightfold(extra, x[i] + at);
            extra = rl_add_neighbours(extra, extra), extra = rl_add_neighbours(extra, extra);
            RL_UNROLL for (int j = 0; j < 4; j++) {
                int32x4_t sum = vsubq_s32(sums[i][j], extra);
                if (multipliers) {
                    rl_words multiple = (rl_words)sum * (rl_words)rl_widened_quarter(vld1q_s8(multipliers[0] + at), j);
                    totals[i][j] = (rl_vec)((rl_words)totals[i][j] + multiple);
                } else {
                    totals[i][j] = rl_fma(vcvtq_f32_s32(sum), (rl_vec)rl_load_ints(scales + 16 * j), totals[i][j]);
                }
            }
        }
    }
}
#endif
