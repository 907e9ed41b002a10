/* The tile that staged.h asks for, with Helium. One instruction adds 16 products along the depth to an integer
   register, so each row of the stage is in one piece, and four quads of a column are gathered from its panel. */
#include "kernels/quantized/layer.h"

#if defined(RL_HELIUM)
#define RL_STAGED_QUADS 32

typedef struct {
    int32_t rows[RL_DOT_ROWS][RL_STAGED_QUADS];
} rl_stage;

/* The products take like signs, so 128 is taken from each input here, and given back through the weights' total. */
RL_INLINE void rl_stage_quads(const rl_int8_unit *u, rl_stage *stage, rl_size at, const void *const *rows, rl_size k,
                              rl_size count) {
    for (rl_size i = 0; i < u->rows; i++) {
        const uint8_t *from = (const uint8_t *)rows[i] + 4 * k;
        int32_t *to = stage->rows[i] + at;
        __asm__ volatile("dlstp.32 lr, %[count]\n"
                         "1: vldrb.u8 q0, [%[from]], #16\n veor q0, q0, %q[signs]\n vstrw.32 q0, [%[to]], #16\n"
                         "letp lr, 1b"
                         : [from] "+&r"(from), [to] "+&r"(to)
                         : [count] "r"(count), [signs] "w"(vdupq_n_u8(128))
                         : "q0", "lr", "memory");
    }
}

#define RL_ADD_ROW(sum, address) "vldrw.u32 q1, " address "\n vmlava.s8 " sum ", q0, q1\n"
#define RL_STEPS(other_rows)                                                                                        \
    __asm__("dlstp.32 lr, %[count]\n"                                                                               \
            "1: vldrw.u32 q0, [%q[quads], %[step]]!\n vaddva.s8 %[total], q0\n" other_rows                          \
            RL_ADD_ROW("%0", "[%[x]], #16") "letp lr, 1b"                                                           \
            : "+&Te"(sums[0]), "+&Te"(sums[1]), "+&Te"(sums[2]), "+&Te"(sums[3]), [total] "+&Te"(total),            \
              [quads] "+&w"(quads), [x] "+&r"(x)                                                                    \
            : [count] "r"(count), [step] "i"(4 * RL_QUAD_BYTES), [row] "i"(sizeof stage->rows[0])                   \
            : "q0", "q1", "lr", "memory")

RL_INLINE void rl_helium_tiles(const rl_int8_unit *u, const rl_stage *stage, const int8_t *b, rl_size count, int height) {
    const uint32x4_t a_step_before = (uint32x4_t)(rl_lane_numbers() - 4) * RL_QUAD_BYTES;
    const rl_size step = u->so_far_step;
    for (rl_size column = 0; column < u->strip.columns; column++) {
        uint32x4_t quads = a_step_before + (uint32_t)(uintptr_t)rl_quads_of(u, b, column);
        uint32_t sums[4] = {0}, total = 0;
        const int32_t *from = u->so_far + column;
        const rl_stage *x = stage;
        RL_UNROLL for (int i = 0; i < height; i++) sums[i] = (uint32_t)from[i * step];
        if (height == 1) RL_STEPS("");
        else RL_STEPS(RL_ADD_ROW("%1", "[%[x], %[row]]") RL_ADD_ROW("%2", "[%[x], #2 * %c[row]]")
                      RL_ADD_ROW("%3", "[%[x], #3 * %c[row]]"));
        int32_t *to = u->sums + column;
        RL_UNROLL for (int i = 0; i < height; i++) to[i * RL_COLUMN_BLOCK] = (int32_t)(sums[i] + 128 * total);
    }
}

RL_INLINE void rl_multiply_stage(const rl_int8_unit *u, rl_stage *stage, const int8_t *b, rl_size count, int sharing) {
    (void)sharing;
    if (u->rows == 1) rl_helium_tiles(u, stage, b, count, 1);
    else rl_helium_tiles(u, stage, b, count, RL_DOT_ROWS);
}
#endif
