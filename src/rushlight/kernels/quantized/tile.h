/* The register tile under integer linear layers and convolutions.

   Weights are packed in panels of RL_PANEL columns, each [taps][quads][RL_PANEL][4] and filled out with zeros. */
#include "kernels/quantized/arm/staged.h"

#if !defined(RL_STAGED_QUADS)
RL_INLINE void rl_dot_step(rl_ints sums[][RL_DOT_VECTORS], const void *const *a, rl_size k, const int8_t **b,
                           int height, int width, int quads, int sharing) {
    rl_ints w[RL_DOT_VECTORS][RL_DOT_QUADS], x[RL_DOT_QUADS];
    RL_UNROLL for (int j = 0; j < width; j++) {
        /* Only a tile that takes a whole line of each panel at every step outruns the processor's own fetching. */
        int outruns = RL_LANES == RL_PANEL && quads == 1 && height > 1;
        if (outruns) rl_fetch((const float *)(uintptr_t)b[j], RL_STEPS_AHEAD * RL_PANEL);
        RL_UNROLL for (int q = 0; q < quads; q++) w[j][q] = rl_load_ints(b[j]), b[j] += RL_QUAD_BYTES;
    }
    RL_UNROLL for (int i = 0; i < height; i++) {
        RL_UNROLL for (int q = 0; q < quads; q++) x[q] = rl_splat_quad((const uint8_t *)a[i] + 4 * (k + q));
        RL_UNROLL for (int j = 0; j < width; j++) sums[i][j] = rl_add_quads(sums[i][j], x, w[j], quads, sharing);
    }
}

/* `height` rows by `width` vectors from `column` on. */
RL_INLINE void rl_dot_tile(rl_int8_unit *u, rl_size column, int height, int width, int sharing) {
    const int at_once = sharing == RL_IN_FOURS ? RL_DOT_QUADS : 1;
    rl_ints sums[RL_DOT_ROWS][RL_DOT_VECTORS];
    const int8_t *b[RL_DOT_VECTORS];
    RL_UNROLL for (int j = 0; j < width; j++) {
        size_t first = (size_t)column + (size_t)j * RL_LANES;
        int shares_panel = RL_PANEL % (RL_DOT_VECTORS * RL_LANES) == 0 && j;
        b[j] = shares_panel ? b[0] + j * RL_LANES * 4 : rl_quads_of(u, u->b, first);
        RL_UNROLL for (int i = 0; i < height; i++) sums[i][j] = rl_load_ints(u->so_far + i * u->so_far_step + first);
    }
    rl_size quads = u->quads;
    uintptr_t prefetch = u->prefetch, prefetch_step = u->prefetch_step;
    for (rl_size tap = 0; tap < u->taps; tap++) {
        const void *const *a = u->a + tap * RL_DOT_ROWS;
        rl_size k = 0;
        for (; k + RL_DOT_QUADS <= quads; k += RL_DOT_QUADS, prefetch += prefetch_step) {
            __builtin_prefetch((const void *)prefetch, 0, 2);
            RL_UNROLL for (int q = 0; q < RL_DOT_QUADS; q += at_once)
                rl_dot_step(sums, a, k + q, b, height, width, at_once, sharing);
        }
        if (RL_DOT_QUADS > 1 && k < quads) rl_dot_step(sums, a, k, b, height, width, 1, sharing);
    }
    u->prefetch = prefetch;
    int32_t *to = u->sums + column;
    RL_UNROLL for (int i = 0; i < height; i++) {
        RL_UNROLL for (int j = 0; j < width; j++) rl_store_ints(to + i * RL_COLUMN_BLOCK + j * RL_LANES, sums[i][j]);
    }
}

/* One row, where a vector is a panel. It only waits for its weights, and memory gives them half again as fast in one
   stream as in four. So it takes one panel, and its sums take turns along the depth. */
RL_INLINE void rl_dot_one_panel(rl_int8_unit *u, rl_size column, int sharing) {
    enum { TURNS = 4, FAR_AHEAD = 4096 };
    const int at_once = sharing == RL_IN_FOURS ? RL_DOT_QUADS : 1;
    rl_ints sums[TURNS][RL_DOT_VECTORS] = {{rl_load_ints(u->so_far + column)}};
    const int8_t *b = rl_quads_of(u, u->b, (size_t)column);
    for (rl_size tap = 0, quads = u->quads; tap < u->taps; tap++) {
        const void *const *a = u->a + tap * RL_DOT_ROWS;
        rl_size k = 0;
        for (; k + TURNS * at_once <= quads; k += TURNS * at_once) {
            RL_UNROLL for (int turn = 0; turn < TURNS; turn++) {
                if (turn == 0) __builtin_prefetch((const void *)((uintptr_t)b + FAR_AHEAD), 0, 2);
                rl_dot_step(sums + turn, a, k + turn * at_once, &b, 1, 1, at_once, sharing);
            }
        }
        for (; k < quads; k++) rl_dot_step(sums, a, k, &b, 1, 1, 1, sharing);
    }
    rl_words total = (rl_words)sums[0][0] + (rl_words)sums[1][0] + (rl_words)sums[2][0] + (rl_words)sums[3][0];
    rl_store_ints(u->sums + column, (rl_ints)total);
}

RL_INLINE void rl_dot_rows(rl_int8_unit *u, int sharing) {
    const rl_size full = RL_DOT_VECTORS * RL_LANES;
    /* A tile may reach into the zeros that fill out a panel, but no further. */
    for (rl_size column = 0, left; (left = u->strip.columns - column) > 0;) {
        if (RL_LANES == RL_PANEL && u->rows == 1) {
            rl_dot_one_panel(u, column, sharing), column += RL_LANES;
        } else if (full <= RL_PANEL || left > full - RL_PANEL) {
            if (RL_LANES != RL_PANEL && u->rows == 1) rl_dot_tile(u, column, 1, RL_DOT_VECTORS, sharing);
            else rl_dot_tile(u, column, RL_DOT_ROWS, RL_DOT_VECTORS, sharing);
            column += full;
        } else if (left > RL_PANEL) {
            rl_dot_tile(u, column, RL_DOT_ROWS, 2, sharing), column += 2 * RL_LANES;
        } else {
            rl_dot_tile(u, column, RL_DOT_ROWS, 1, sharing), column += RL_LANES;
        }
    }
}
#endif

RL_FUNCTION void rl_dot_in_fours(rl_int8_unit *u) { rl_dot_rows(u, RL_IN_FOURS); }

#if RL_DOT_QUADS > 1
RL_FUNCTION void rl_dot_in_pairs(rl_int8_unit *u) { rl_dot_rows(u, RL_IN_PAIRS); }
#else
RL_FUNCTION void rl_dot_in_pairs(rl_int8_unit *u) { rl_dot_in_fours(u); }
#endif

#if defined(RL_USES_HEADROOM)
RL_FUNCTION void rl_dot_alone(rl_int8_unit *u) { rl_dot_rows(u, RL_ALONE); }
#else /* Nothing is summed in 16 bits, so one tile serves all weights. */
RL_FUNCTION void rl_dot_alone(rl_int8_unit *u) { rl_dot_in_fours(u); }
#endif

/* The next unit's weights are fetched, evenly, while this one's are used. They are stored so many to a byte. */
RL_INLINE void rl_plan_prefetch(rl_int8_unit *u, rl_size to_a_byte) {
    (void)u, (void)to_a_byte;
#if !defined(RL_STAGED_QUADS)
    const rl_size step_bytes = RL_DOT_QUADS * RL_DOT_VECTORS * RL_LANES * 4 / to_a_byte;
    u->prefetch = (uintptr_t)u->weights + (uintptr_t)(rl_blocks(u->strip.columns, RL_PANEL) * u->panel_step);
    u->prefetch_step = (uintptr_t)rl_blocks(step_bytes, rl_blocks(u->end_row - u->strip.row, RL_DOT_ROWS));
#endif
}

RL_INLINE void rl_find_dot_unit(rl_int8_unit *u, const rl_int8_layer *a, rl_size unit) {
    u->quads = rl_blocks(a->depth, 4);
    rl_find_unit(u, a, unit, u->quads * RL_QUAD_BYTES);
    rl_plan_prefetch(u, 1);
}
