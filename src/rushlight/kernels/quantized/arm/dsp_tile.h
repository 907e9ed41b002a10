/* The tiles that staged.h asks for, with the DSP instructions of a Cortex-M4, M7 or M33. Those multiply 16-bit halves,
   so the stage has each quad's even values in one word and its odd ones in the next.

   The loops are in assembly because they need 13 of the core's registers, and compilers spill. gcc finds that many
   only if each is named. r7 is left for a frame pointer. */
#include "kernels/quantized/layer.h"

#if defined(RL_DSP) && !defined(RL_HELIUM)
#define RL_STAGED_QUADS 32

typedef struct {
    rl_halves quads[RL_STAGED_QUADS][RL_DOT_ROWS][2];
} rl_row_stage;

RL_INLINE void rl_stage_quads(const rl_int8_unit *u, rl_row_stage *stage, rl_size at, const void *const *rows,
                              rl_size k, rl_size count) {
    const uint8_t *from[] = {(const uint8_t *)rows[0] + 4 * k, (const uint8_t *)rows[1] + 4 * k};
    rl_halves *place = stage->quads[at][0];
    register const void *first __asm__("r0") = from[0], *second __asm__("r5") = from[1], *to __asm__("r6") = place;
    register rl_size left __asm__("r12") = count;
    (void)u;
    __asm__ volatile("1: ldr r2, [%0], #4\n ldr r4, [%1], #4\n"
                     "uxtb16 r1, r2\n uxtb16 r2, r2, ror #8\n uxtb16 r3, r4\n uxtb16 r4, r4, ror #8\n"
                     "stm %2!, {r1-r4}\n subs %3, #1\n bne 1b"
                     : "+r"(first), "+r"(second), "+r"(to), "+r"(left)
                     :
                     : "r1", "r2", "r3", "r4", "cc", "memory");
}

/* Loads one column's quad, and leaves its even weights in r4 and its odd ones in r5. */
#define RL_WIDEN(address) "ldr r5, " address "\n sxtb16 r4, r5\n sxtb16 r5, r5, ror #8\n"
#define RL_ADD_QUAD(sum, even, odd) "smlad " sum ", " even ", r4, " sum "\n smlad " sum ", " odd ", r5, " sum "\n"
#define RL_NEXT_QUAD "[%[b]], %[step]"
#define RL_SQUARE_STEP                                                                           \
    "ldm %[x]!, {r0-r3}\n"                                                                       \
    RL_WIDEN("[%[b], #4]") RL_ADD_QUAD("%1", "r0", "r1") RL_ADD_QUAD("%3", "r2", "r3")           \
    RL_WIDEN(RL_NEXT_QUAD) RL_ADD_QUAD("%0", "r0", "r1") RL_ADD_QUAD("%2", "r2", "r3")
#define RL_ROW_STEP                                                                              \
    "ldrd r0, r1, [%[x]], #16\n"                                                                 \
    RL_WIDEN("[%[b], #4]") RL_ADD_QUAD("%1", "r0", "r1")                                         \
    RL_WIDEN("[%[b], #8]") RL_ADD_QUAD("%2", "r0", "r1")                                         \
    RL_WIDEN("[%[b], #12]") RL_ADD_QUAD("%3", "r0", "r1")                                        \
    RL_WIDEN(RL_NEXT_QUAD) RL_ADD_QUAD("%0", "r0", "r1")
/* Two steps a turn. An odd count starts in the middle. */
#define RL_STEPS(one)                                                                            \
    __asm__("lsrs r0, %[n], #1\n bcs 2f\n 1:" one "2:" one "subs %[n], #2\n bgt 1b"              \
            : "+r"(s0), "+r"(s1), "+r"(s2), "+r"(s3), [x] "+r"(x), [b] "+r"(b), [n] "+r"(count)  \
            : [step] "i"(RL_QUAD_BYTES)                                                          \
            : "r0", "r1", "r2", "r3", "r4", "r5", "cc", "memory")

/* Two rows by two columns, or one by four. */
RL_INLINE void rl_dsp_tiles(const rl_int8_unit *u, const rl_row_stage *stage, const int8_t *weights, rl_size quads,
                            int width) {
    for (rl_size column = 0; column < u->strip.columns; column += width) {
        const int32_t *from = u->so_far + column, *second = from + (width == 2 ? u->so_far_step : 2);
        const int8_t *first = rl_quads_of(u, weights, column);
        register int32_t s0 __asm__("r8") = from[0], s1 __asm__("r9") = from[1];
        register int32_t s2 __asm__("r10") = second[0], s3 __asm__("r11") = second[1];
        register const void *x __asm__("r6") = stage, *b __asm__("r12") = first;
        register rl_size count __asm__("lr") = quads;
        if (width == 2) RL_STEPS(RL_SQUARE_STEP);
        else RL_STEPS(RL_ROW_STEP);
        const int32_t sums[] = {s0, s1, s2, s3};
        int32_t *to = u->sums + column;
        RL_UNROLL for (int i = 0; i < 4; i++) to[i / width * RL_COLUMN_BLOCK + i % width] = sums[i];
    }
}

RL_INLINE void rl_multiply_stage(const rl_int8_unit *u, rl_row_stage *stage, const int8_t *b, rl_size count,
                                 int sharing) {
    (void)sharing;
    if (u->rows == 1) rl_dsp_tiles(u, stage, b, count, 4);
    else rl_dsp_tiles(u, stage, b, count, 2);
}
#endif
