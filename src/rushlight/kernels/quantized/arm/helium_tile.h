/* The tile that staged.h asks for, with Helium. One instruction adds 16 products along the depth to an integer
   register, so each row of the stage is in one piece, and four quads of a column are gathered from its panel. */
#include "kernels/quantized/layer.h"

#if defined(RL_HELIUM)
#define RL_STAGED_QUADS 32

typedef struct {
    int32_t rows[RL_DOT_ROWS][RL_STAGED_QUADS];
} rl_row_stage;

/* The products take like signs, so 128 is taken from each input here, and given back through the weights' total. */
RL_INLINE void rl_stage_quads(const rl_int8_unit *u, rl_row_stage *stage, rl_size at, const void *const *rows,
                              rl_size k, rl_size count) {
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

/* `row` is a digit, and its sum is in register `sum`. r8 has the weights' total. */
#define RL_LOAD_SUM(row, sum) "ldr " sum ", [%[sums], #" row " * %c[sums_step]]\n"
#define RL_ADD_ROW(row, sum) "vldrw.u32 q1, [r1, #" row " * %c[row_bytes]]\n vmlava.s8 " sum ", q0, q1\n"
#define RL_STORE_SUM(row, sum) "add " sum ", " sum ", r8, lsl #7\n str " sum ", [%[sums], #" row " * %c[sums_step]]\n"
#define RL_NO_ROWS(action) ""
#define RL_THREE_ROWS(action) action("1", "r2") action("2", "r4") action("3", "r6")
#define RL_COLUMNS_OF_PANEL(other_rows)                                                                       \
    __asm__ volatile("1:" RL_LOAD_SUM("0", "r0") other_rows(RL_LOAD_SUM)                                      \
                     "mov r8, #0\n mov r1, %[stage]\n vadd.i32 q2, %q[gather], %[b]\n dlstp.32 lr, %[count]\n" \
                     "2: vldrw.u32 q0, [q2, #4 * %c[quad_bytes]]!\n vaddva.s8 r8, q0\n" other_rows(RL_ADD_ROW) \
                     "vldrw.u32 q1, [r1], #16\n vmlava.s8 r0, q0, q1\n letp lr, 2b\n"                         \
                     RL_STORE_SUM("0", "r0") other_rows(RL_STORE_SUM)                                         \
                     "add %[sums], #4\n add %[b], #4\n subs %[columns], #1\n bne 1b"                          \
                     : [sums] "+&r"(sums), [b] "+&r"(b), [columns] "+&r"(columns)                             \
                     : [stage] "r"(x), [count] "r"(quads), [gather] "w"(gather),                          \
                       [quad_bytes] "i"(RL_QUAD_BYTES), [row_bytes] "i"(sizeof stage->rows[0]),               \
                       [sums_step] "i"(RL_COLUMN_BLOCK * sizeof *sums)                                        \
                     : "r0", "r1", "r2", "r4", "r6", "r8", "lr", "q0", "q1", "q2", "cc", "memory")

RL_INLINE void rl_multiply_stage(const rl_int8_unit *u, rl_row_stage *stage, const int8_t *weights, rl_size count,
                                 int sharing) {
    const int32x4_t gather = (int32x4_t){-4, -3, -2, -1} * RL_QUAD_BYTES; /* Each gathering moves on first. */
    (void)sharing;
    for (rl_size first = 0; first < u->strip.columns; first += RL_PANEL) {
        int32_t *to = u->sums + first;
        const int32_t *from = u->so_far + first;
        for (rl_size i = 0, rows = u->rows, step = u->so_far_step; i < rows; i++, from += step) {
            RL_UNROLL for (int j = 0; j < RL_PANEL; j += 4)
                vstrwq_s32(to + i * RL_COLUMN_BLOCK + j, vldrwq_s32(from + j));
        }
        const int8_t *panel = rl_quads_of(u, weights, first);
        const rl_size width = rl_least(u->strip.columns - first, RL_PANEL), height = u->rows;
        register int32_t *sums __asm__("r3") = to; /* gcc finds so many registers only if each is named. */
        register const void *b __asm__("r5") = panel, *x __asm__("r9") = stage;
        register rl_size columns __asm__("r10") = width, quads __asm__("r11") = count;
        if (height == 1) RL_COLUMNS_OF_PANEL(RL_NO_ROWS);
        else RL_COLUMNS_OF_PANEL(RL_THREE_ROWS);
    }
}
#endif
