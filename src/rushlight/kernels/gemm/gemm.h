/* Cuts a matrix product into blocks that stay in cache. Linear layers and convolutions differ only in their rows. */
#include "kernels/common/epilogue.h"
#include "kernels/gemm/tile.h"

#define RL_COLUMN_BLOCK 64 /* Model files count their work in these. */
#define RL_DEPTH_BLOCK 768
#define RL_CACHED_ROWS 256
#define RL_ACTIVATED_TOGETHER 1024 /* results, which are still in the first-level cache */

/* For each product of a batch: y[rows][columns] = epilogue(x[rows][taps * depth] * weights).
   A unit of work is RL_COLUMN_BLOCK columns of `row_block` rows of one product. */
typedef struct {
    const float *x, *weights;
    float *y;
    rl_size rows, columns, depth, x_step, y_step, row_block;
    rl_size x_batch, weights_batch, y_batch;
    rl_epilogue epilogue;
} rl_gemm;

/* Asks for a strip's results, or what is added to them, while its sums are still being made.
   The processor does so unasked only where the rows are adjacent. */
RL_INLINE void rl_prefetch_strip(const rl_strip *s, const float *first) {
    for (rl_size row = 0; row < s->rows; row++) {
        RL_UNROLL for (int j = 0; j < RL_COLUMN_BLOCK; j += RL_PANEL) rl_fetch(first, row * s->c_step + j);
    }
}

/* Fetches the next block of weights while this one is used, evenly, since memory is slower than the arithmetic.
   The strips share the block's four panels between them. */
RL_INLINE void rl_prefetch_share(rl_strip *s, const float *next, rl_size strip, rl_size strips) {
    const rl_size panels = RL_COLUMN_BLOCK / RL_PANEL, tiles = RL_COLUMN_BLOCK / (RL_TILE_VECTORS * RL_LANES);
    rl_size shares = strips >= 16 * panels ? 16 : strips >= 4 * panels ? 4 : strips >= 2 * panels ? 2 : 1;
    rl_size bytes = RL_PANEL * (rl_size)sizeof(float) >> __builtin_ctz((unsigned)shares);
    rl_size start =
        strip % panels * s->panel_step * (rl_size)sizeof(float) + strip / panels * bytes * s->taps * s->depth;
    int has_share = strip < shares * panels;
    s->prefetch = (uintptr_t)(has_share ? next : s->b) + (uintptr_t)(has_share ? start : 0);
    s->prefetch_step = (uintptr_t)(has_share ? bytes / tiles : 0);
}

RL_FUNCTION void rl_gemm_blocks(const rl_gemm *g, const rl_window *window, const float *zeros, rl_size begin,
                                rl_size end) {
    RL_ASSERT(g->rows > 0 && g->columns > 0 && g->depth >= 0 && g->row_block > 0);
    RL_ASSERT(!window || (rl_slides(window) && window->taps_y > 0 && window->taps_x > 0 && zeros));
    const rl_epilogue *e = &g->epilogue;
    rl_size taps = window ? window->taps_y * window->taps_x : 1;
    rl_size some_depth = rl_most(g->depth, 1); /* A depth that is counted from the data may be 0. */
    rl_size tap_block = rl_most(1, rl_least(RL_MOST_TAPS, RL_DEPTH_BLOCK / some_depth));
    rl_size depth_block = rl_blocks(some_depth, rl_blocks(some_depth, RL_DEPTH_BLOCK));
    rl_size column_blocks = rl_blocks(g->columns, RL_COLUMN_BLOCK), row_blocks = rl_blocks(g->rows, g->row_block);
    rl_strip s;
    s.c_step = g->y_step;
    s.panel_step = taps * g->depth * RL_PANEL;

    /* Few rows stay in cache while the weights pass by once. So units run down the rows, and neighbours are joined. */
    int runs_down = !RL_COMPACT && g->rows <= RL_CACHED_ROWS && g->rows <= taps * g->columns;

    for (rl_size unit = begin, joined; unit < end; unit += joined) {
        rl_size inner_blocks = runs_down ? row_blocks : column_blocks, inner = unit % inner_blocks;
        rl_size outer_blocks = runs_down ? column_blocks : row_blocks, outer = unit / inner_blocks % outer_blocks;
        rl_size batch = unit / inner_blocks / outer_blocks, column = (runs_down ? outer : inner) * RL_COLUMN_BLOCK;
        rl_size first_row = (runs_down ? inner : outer) * g->row_block;
        joined = runs_down ? rl_least(end - unit, row_blocks - inner) : 1;
        rl_size rows = rl_least(joined * g->row_block, g->rows - first_row), strips = rl_blocks(rows, RL_TILE_ROWS);
        const float *weights = g->weights + batch * g->weights_batch + column / RL_PANEL * s.panel_step;
        s.columns = rl_least(RL_COLUMN_BLOCK, g->columns - column);

        for (rl_size tap = 0, k = 0; tap < taps;) {
            s.taps = rl_least(tap_block, taps - tap);
            s.depth = rl_least(depth_block, g->depth - k);
            s.b = weights + (tap * g->depth + k) * RL_PANEL;
            int is_first = tap == 0 && k == 0, is_last = tap + s.taps == taps && k + s.depth == g->depth;
            s.bias = is_first && e->bias ? e->bias + batch * g->columns + column : NULL;
            s.low = is_last ? rl_real_value(e->low) : -RL_INFINITY;
            s.high = is_last ? rl_real_value(e->high) : RL_INFINITY;
            const float *next = is_last ? weights + rl_blocks(s.columns, RL_PANEL) * s.panel_step
                                        : s.b + s.taps * s.depth * RL_PANEL;
            const float *x = g->x + batch * g->x_batch + k, *addend = is_first ? e->residual : g->y;
            rl_pixel pixel = {0, 0, 0};
            rl_taps located;
            if (window) rl_find_pixel(&pixel, window, first_row), rl_locate_taps(&located, window, tap, s.taps);
            else located.count = 0;

            for (rl_size strip = 0, row = first_row, waiting = 0; strip < strips; strip++, row += s.rows) {
                rl_size at = batch * g->y_batch + row * g->y_step + column;
                s.rows = rl_strip_rows(first_row + rows - row);
                s.c = g->y + at;
                s.addend = addend ? addend + at : NULL;
                if (window)
                    rl_point_at_windows(s.a, RL_TILE_ROWS, s.rows, window, &located, x, sizeof *x, zeros, &pixel);
                else rl_point_at_rows(&s, x + row * g->x_step, g->x_step);
                if (!RL_COMPACT) {
                    rl_prefetch_share(&s, next, strip, strips);
                    if (is_first && g->y_step > RL_COLUMN_BLOCK) rl_prefetch_strip(&s, s.c);
                    if (is_first && addend && g->y_step > RL_PANEL) rl_prefetch_strip(&s, s.addend);
                }
                rl_multiply_strip(&s);
                waiting += s.rows;
                if (is_last && (RL_COMPACT || waiting * s.columns >= RL_ACTIVATED_TOGETHER || strip + 1 == strips))
                    rl_activate(e, s.c - (waiting - s.rows) * s.c_step, waiting, s.columns, s.c_step), waiting = 0;
            }
            if ((k += s.depth) == g->depth) k = 0, tap += s.taps;
        }
    }
}
