/* The tiles that staged.h asks for, with NEON. A vector of the stage has one quad from each of four rows. */
#include "kernels/quantized/layer.h"

#if defined(RL_NEON)
#define RL_STAGED_QUADS 128
#define RL_GROUP_WORDS ((RL_STAGED_QUADS + 3) * 4)
#define RL_ROW_GROUPS (RL_DOT_ROWS / 4)

typedef struct {
    int32_t quads[RL_ROW_GROUPS][RL_STAGED_QUADS + 3][4]; /* with room for what a short chunk stores beyond itself */
} rl_row_stage;

/* The first `count` quads, and zeros. */
RL_INLINE uint8x16_t rl_load_quads(const uint8_t *from, int count) {
    if (count == 4) return vld1q_u8(from);
    int32x4_t quads = count > 1 ? (int32x4_t)vcombine_u8(vld1_u8(from), vdup_n_u8(0)) : vdupq_n_s32(0);
    if (count % 2) quads[count - 1] = rl_load_quad(from + 4 * (count - 1));
    return (uint8x16_t)quads;
}

/* So many quads from `byte` on, of each group of rows. Four are stored, however few they are. */
RL_INLINE void rl_stage_chunk(rl_row_stage *stage, rl_size at, const void *const *rows, rl_size height, rl_size byte,
                              int count) {
    RL_UNROLL for (int group = 0; group < RL_ROW_GROUPS; group++) {
        if (group && 4 * group >= height) continue;
        int32x4x4_t four;
        RL_UNROLL for (int i = 0; i < 4; i++)
            four.val[i] = (int32x4_t)rl_biased(rl_load_quads((const uint8_t *)rows[4 * group + i] + byte, count));
        vst4q_s32(stage->quads[group][at], four);
    }
}

/* Nothing past a row is read, so the last chunk may overlap the one before it. */
RL_INLINE void rl_stage_quads(const rl_int8_unit *u, rl_row_stage *stage, rl_size at, const void *const *taps,
                              rl_size k, rl_size count) {
    const rl_size height = u->rows;
    const void *rows[RL_DOT_ROWS];
    RL_UNROLL for (int i = 0; i < RL_DOT_ROWS; i++) rows[i] = taps[i];
    RL_UNROLL for (int few = 1; few < 4; few++) {
        if (count == few) rl_stage_chunk(stage, at, rows, height, 4 * k, few);
    }
    for (rl_size done = 0, last = count - 4; last >= 0; done = rl_least(done + 4, last)) {
        rl_stage_chunk(stage, at + done, rows, height, 4 * (k + done), 4);
        if (done == last) break;
    }
}

#if defined(RL_DOTPROD)
/* `height` rows from `row` on, by `width` vectors of columns. */
RL_INLINE void rl_tile_by_lane(const rl_int8_unit *u, const rl_row_stage *stage, const int8_t *b, rl_size count,
                               rl_size row, rl_size column, int height, int width) {
    int32x4_t sums[RL_DOT_ROWS][4];
    const int32_t *from = u->so_far + row * u->so_far_step + column, *x = stage->quads[row / 4][0];
    RL_UNROLL for (int i = 0; i < height; i++, from += u->so_far_step) {
        RL_UNROLL for (int j = 0; j < width; j++) sums[i][j] = vld1q_s32(from + 4 * j);
    }
    b = rl_quads_of(u, b, column);
    do {
        RL_UNROLL for (int i = 0; i < height; i++) {
            int8x16_t quads = (int8x16_t)vld1q_s32(x + i / 4 * RL_GROUP_WORDS);
            RL_UNROLL for (int j = 0; j < width; j++)
                sums[i][j] = rl_dot_by_lane(sums[i][j], vld1q_s8(b + 16 * j), quads, i % 4);
        }
        x += 4, b += RL_QUAD_BYTES;
    } while (--count);
    int32_t *to = u->sums + row * RL_COLUMN_BLOCK + column;
    RL_UNROLL for (int i = 0; i < height; i++) {
        RL_UNROLL for (int j = 0; j < width; j++) vst1q_s32(to + i * RL_COLUMN_BLOCK + 4 * j, sums[i][j]);
    }
}

#if defined(RL_I8MM)
RL_INLINE int32x4x2_t rl_zip_halves(int32x4_t a, int32x4_t b) {
    return (int32x4x2_t){{(int32x4_t)vzip1q_s64((int64x2_t)a, (int64x2_t)b),
                          (int32x4_t)vzip2q_s64((int64x2_t)a, (int64x2_t)b)}};
}

/* Two quads of 12 rows and 8 columns. A vector of sums is a square of two rows and two columns. */
RL_INLINE void rl_matrix_step(int32x4_t sums[][4], const int32_t *x, const int8_t *b, int has_second) {
    int32x4x2_t w[2];
    RL_UNROLL for (int j = 0; j < 2; j++) {
        int8x16_t second = has_second ? vld1q_s8(b + RL_QUAD_BYTES + 16 * j) : vdupq_n_s8(0);
        w[j] = vzipq_s32((int32x4_t)vld1q_s8(b + 16 * j), (int32x4_t)second);
    }
    RL_UNROLL for (int i = 0; i < 6; i++) {
        int32x4_t rows = vld1q_s32(x + i / 2 * RL_GROUP_WORDS + i % 2 * 4);
        RL_UNROLL for (int j = 0; j < 4; j++)
            __asm__("usmmla %0.4s, %1.16b, %2.16b" : "+w"(sums[i][j]) : "w"(rows), "w"(w[j / 2].val[j % 2]));
        if (i % 2) __asm__ volatile("" ::: "memory"); /* Loads that came earlier would spill the sums. */
    }
}

RL_INLINE void rl_matrix_tile(const rl_int8_unit *u, const rl_row_stage *stage, const int8_t *b, rl_size count,
                              rl_size column) {
    int32x4_t sums[6][4];
    const int32_t *from = u->so_far + column, *x = stage->quads[0][0];
    RL_UNROLL for (int i = 0; i < 6; i++, from += 2 * u->so_far_step) {
        RL_UNROLL for (int j = 0; j < 4; j += 2) {
            int32x4x2_t squares = rl_zip_halves(vld1q_s32(from + 2 * j), vld1q_s32(from + u->so_far_step + 2 * j));
            sums[i][j] = squares.val[0], sums[i][j + 1] = squares.val[1];
        }
    }
    for (b = rl_quads_of(u, b, column); count > 1; count -= 2, x += 8, b += 2 * RL_QUAD_BYTES)
        rl_matrix_step(sums, x, b, 1);
    if (count) rl_matrix_step(sums, x, b, 0);
    int32_t *to = u->sums + column;
    RL_UNROLL for (int i = 0; i < 6; i++, to += 2 * RL_COLUMN_BLOCK) {
        RL_UNROLL for (int j = 0; j < 4; j += 2) {
            int32x4x2_t rows = rl_zip_halves(sums[i][j], sums[i][j + 1]);
            vst1q_s32(to + 2 * j, rows.val[0]), vst1q_s32(to + RL_COLUMN_BLOCK + 2 * j, rows.val[1]);
        }
    }
}

RL_FUNCTION void rl_tall_tiles(const rl_int8_unit *u, rl_row_stage *stage, const int8_t *b, rl_size count) {
    for (rl_size k = 0; k < count; k += 2) { /* to vectors with two quads from each of two rows */
        RL_UNROLL for (int group = 0; group < RL_ROW_GROUPS; group++) {
            int32_t *x = stage->quads[group][k];
            vst2q_s32(x, ((int32x4x2_t){{vld1q_s32(x), vld1q_s32(x + 4)}}));
        }
    }
    for (rl_size column = 0; column < u->strip.columns; column += 8) rl_matrix_tile(u, stage, b, count, column);
}
#else
RL_FUNCTION void rl_tall_tiles(const rl_int8_unit *u, rl_row_stage *stage, const int8_t *b, rl_size count) {
    for (rl_size column = 0; column < u->strip.columns; column += 8)
        rl_tile_by_lane(u, stage, b, count, 0, column, 12, 2);
}
#endif

RL_INLINE void rl_multiply_stage(const rl_int8_unit *u, rl_row_stage *stage, const int8_t *b, rl_size count,
                                 int sharing) {
    (void)sharing;
    if (u->rows > 8) rl_tall_tiles(u, stage, b, count);
    for (rl_size column = 0; u->rows <= 8 && column < u->strip.columns; column += 16) {
        for (rl_size row = 0; row < u->rows; row += 4) {
            if (u->rows - row == 1) rl_tile_by_lane(u, stage, b, count, row, column, 1, 4);
            else rl_tile_by_lane(u, stage, b, count, row, column, 4, 4);
        }
    }
}
#else
/* Plain NEON multiplies bytes into 16 bits. Two such products add up there, unless both are -128 * -128, which
   headroom rules out. A vector of sums has two lanes for each of two columns. */
#define RL_TALL_PAIRS (RL_REGISTERS / 8)

RL_INLINE int8x8_t rl_half_of(int8x16_t x, int half) { return half ? vget_high_s8(x) : vget_low_s8(x); }

RL_INLINE void rl_widening_steps(int32x4_t sums[][8], const int32_t *x, const int8_t *b, int height, int pairs,
                                 int quads) {
    int8x16_t w[2][4];
    int32x4_t rows[2];
    RL_UNROLL for (int q = 0; q < quads; q++) rows[q] = rl_as_loaded(vld1q_s32(x + 4 * q));
    RL_UNROLL for (int j = 0; j < quads * pairs / 2; j++)
        w[j % quads][j / quads] = vld1q_s8(b + j % quads * RL_QUAD_BYTES + j / quads * 16);
    RL_UNROLL for (int i = 0; i < height; i++) {
        int8x16_t quad[2];
        RL_UNROLL for (int q = 0; q < quads; q++) quad[q] = rl_in_every_lane(rows[q][i]);
        RL_UNROLL for (int j = 0; j < pairs; j++) {
            int16x8_t products = vmull_s8(rl_half_of(quad[0], j % 2), rl_half_of(w[0][j / 2], j % 2));
            if (quads == 2) products = vmlal_s8(products, rl_half_of(quad[1], j % 2), rl_half_of(w[1][j / 2], j % 2));
            sums[i][j] = vpadalq_s16(sums[i][j], products);
        }
    }
}

RL_INLINE void rl_widening_tiles(const rl_int8_unit *u, const rl_row_stage *stage, const int8_t *b, rl_size count,
                                 int height, int pairs, int sharing) {
    for (rl_size column = 0; column < u->strip.columns; column += 2 * pairs) {
        int32x4_t sums[RL_DOT_ROWS][8];
        RL_UNROLL for (int i = 0; i < height * pairs; i++) sums[i / pairs][i % pairs] = vdupq_n_s32(0);
        const int32_t *x = stage->quads[0][0];
        const int8_t *w = rl_quads_of(u, b, column);
        rl_size left = count;
        for (; sharing != RL_ALONE && left > 1; left -= 2, x += 8, w += 2 * RL_QUAD_BYTES)
            rl_widening_steps(sums, x, w, height, pairs, 2);
        for (; left; left--, x += 4, w += RL_QUAD_BYTES) rl_widening_steps(sums, x, w, height, pairs, 1);
        const int32_t *from = u->so_far + column;
        const rl_size step = u->so_far_step;
        int32_t *to = u->sums + column;
        RL_UNROLL for (int i = 0; i < height; i++, from += step, to += RL_COLUMN_BLOCK) {
            RL_UNROLL for (int j = 0; j < pairs; j += 2)
                vst1q_s32(to + 2 * j, vld1q_s32(from + 2 * j) + rl_add_neighbours(sums[i][j], sums[i][j + 1]));
        }
    }
}

RL_INLINE void rl_multiply_stage(const rl_int8_unit *u, rl_row_stage *stage, const int8_t *b, rl_size count,
                                 int sharing) {
    if (u->rows == 1) rl_widening_tiles(u, stage, b, count, 1, 2 * RL_TALL_PAIRS, sharing);
    else rl_widening_tiles(u, stage, b, count, RL_DOT_ROWS, RL_TALL_PAIRS, sharing);
}
#endif
#endif
