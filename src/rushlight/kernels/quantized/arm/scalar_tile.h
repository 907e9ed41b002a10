/* The tile that staged.h asks for, on a core that only multiplies whole words, as a Cortex-M0+ does. */
#include "kernels/quantized/layer.h"

#if RL_LANES == 1 && !defined(RL_DSP)
#define RL_STAGED_QUADS 32

typedef struct {
    uint8_t quads[RL_STAGED_QUADS][RL_DOT_ROWS][4];
} rl_row_stage;

RL_INLINE void rl_stage_quads(const rl_int8_unit *u, rl_row_stage *stage, rl_size at, const void *const *rows,
                              rl_size k, rl_size count) {
    for (rl_size i = 0; i < u->rows; i++) {
        const uint8_t *from = (const uint8_t *)rows[i] + 4 * k;
        for (rl_size quad = at; quad < at + count; quad++, from += 4) {
            RL_UNROLL for (int j = 0; j < 4; j++) stage->quads[quad][i][j] = from[j];
        }
    }
}

/* Only eight of Thumb's registers can multiply, and compilers spill the sums rather than keep them in the others. */
#if defined(__thumb__) && !defined(__thumb2__) && defined(__clang__) && defined(__OPTIMIZE__)
#define RL_ADD_PRODUCT(k, row) "ldrb r1, [%[x], #4 * " #row " + " #k "]\n muls r1, r0, r1\n add %" #row ", r1\n"
#define RL_ADD_WEIGHT(k) \
    "ldrb r0, [%[b], #" #k "]\n sxtb r0, r0\n" \
    RL_ADD_PRODUCT(k, 0) RL_ADD_PRODUCT(k, 1) RL_ADD_PRODUCT(k, 2) RL_ADD_PRODUCT(k, 3)

RL_INLINE void rl_add_four_rows(uint32_t *sums, const uint8_t *x, const int8_t *b, rl_size count) {
    __asm__("1:" RL_ADD_WEIGHT(0) RL_ADD_WEIGHT(1) RL_ADD_WEIGHT(2) RL_ADD_WEIGHT(3)
            "adds %[x], #16\n adds %[b], %[step]\n subs %[count], #1\n bne 1b"
            : "+h"(sums[0]), "+h"(sums[1]), "+h"(sums[2]), "+h"(sums[3]), [x] "+l"(x), [b] "+l"(b), [count] "+l"(count)
            : [step] "i"(RL_QUAD_BYTES)
            : "r0", "r1", "cc", "memory");
}
#endif

RL_INLINE void rl_scalar_tiles(const rl_int8_unit *u, const rl_row_stage *stage, const int8_t *weights, rl_size count,
                               int height) {
    for (rl_size column = 0; column < u->strip.columns; column++) {
        uint32_t sums[RL_DOT_ROWS];
        RL_UNROLL for (int i = 0; i < height; i++) sums[i] = (uint32_t)u->so_far[i * u->so_far_step + column];
        const int8_t *b = rl_quads_of(u, weights, column);
        const uint8_t *x = stage->quads[0][0], *end = x + count * 4 * RL_DOT_ROWS;
#if defined(RL_ADD_WEIGHT)
        if (height == RL_DOT_ROWS) rl_add_four_rows(sums, x, b, count), x = end;
#endif
        while (x < end) {
            RL_UNROLL for (int j = 0; j < 4; j++) {
                RL_UNROLL for (int i = 0; i < height; i++) sums[i] += (uint32_t)(x[4 * i + j] * b[j]);
            }
            x += 4 * RL_DOT_ROWS, b += RL_QUAD_BYTES;
        }
        RL_UNROLL for (int i = 0; i < height; i++) u->sums[i * RL_COLUMN_BLOCK + column] = (int32_t)sums[i];
    }
}

RL_INLINE void rl_multiply_stage(const rl_int8_unit *u, rl_row_stage *stage, const int8_t *b, rl_size count,
                                 int sharing) {
    (void)sharing;
    if (u->rows == 1) rl_scalar_tiles(u, stage, b, count, 1);
    else rl_scalar_tiles(u, stage, b, count, RL_DOT_ROWS);
}
#endif
