/* The tile that staged.h asks for, on a core that only multiplies whole words, as a Cortex-M0+ does. */
#include "kernels/quantized/layer.h"

#if RL_LANES == 1 && !defined(RL_DSP)
#define RL_STAGED_QUADS 32

typedef struct {
    uint8_t quads[RL_STAGED_QUADS][RL_DOT_ROWS][4];
} rl_stage;

RL_INLINE void rl_stage_quads(const rl_int8_unit *u, rl_stage *stage, rl_size at, const void *const *rows, rl_size k,
                              rl_size count) {
    for (rl_size i = 0; i < u->rows; i++) {
        const uint8_t *from = (const uint8_t *)rows[i] + 4 * k;
        for (rl_size quad = at; quad < at + count; quad++, from += 4) {
            RL_UNROLL for (int j = 0; j < 4; j++) stage->quads[quad][i][j] = from[j];
        }
    }
}

RL_INLINE void rl_scalar_tiles(const rl_int8_unit *u, const rl_stage *stage, const int8_t *weights, rl_size count,
                               int height) {
    for (rl_size column = 0; column < u->strip.columns; column++) {
        uint32_t sums[RL_DOT_ROWS];
        RL_UNROLL for (int i = 0; i < height; i++) sums[i] = (uint32_t)u->so_far[i * u->so_far_step + column];
        const int8_t *b = rl_quads_of(u, weights, column);
        for (const uint8_t *x = stage->quads[0][0], *end = x + count * 4 * RL_DOT_ROWS; x < end;) {
            RL_UNROLL for (int j = 0; j < 4; j++) {
                RL_UNROLL for (int i = 0; i < height; i++) sums[i] += (uint32_t)(x[4 * i + j] * b[j]);
            }
            x += 4 * RL_DOT_ROWS, b += RL_QUAD_BYTES;
        }
        RL_UNROLL for (int i = 0; i < height; i++) u->sums[i * RL_COLUMN_BLOCK + column] = (int32_t)sums[i];
    }
}

RL_INLINE void rl_multiply_stage(const rl_int8_unit *u, rl_stage *stage, const int8_t *b, rl_size count, int sharing) {
    (void)sharing;
    if (u->rows == 1) rl_scalar_tiles(u, stage, b, count, 1);
    else rl_scalar_tiles(u, stage, b, count, RL_DOT_ROWS);
}
#endif
