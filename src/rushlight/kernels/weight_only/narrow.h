/* Float products whose weights alone are narrow. Each unit of work widens its columns into `scratch` for the float
   kernel. For a few rows that would be most of the work, so they widen weights in registers. */
#include "kernels/gemm/gemm.h"
#include "kernels/quantized/lanes.h"

#define RL_FEW_ROWS 3

/* `gemm.weights` is the scratch, with room for one block of columns. With no taps, it is a linear layer.
   `panels` holds each product's panels in turn. */
typedef struct {
    rl_gemm gemm;
    rl_window window;
    const float *zeros;
    const uint8_t *panels;
} rl_narrow_product;

#define RL_PANEL_VECTORS (RL_PANEL / RL_LANES)

/* A format has one of each: a panel as floats, and its RL_PANEL sums with one row. */
typedef void rl_panel_widener(const uint8_t *panel, rl_size depth, float *to);
typedef void rl_panel_multiplier(const uint8_t *panel, rl_size depth, const float *x, float *sums);

RL_INLINE void rl_narrow_row(const rl_gemm *g, rl_size row, const uint8_t *panel, rl_size panel_bytes,
                             rl_panel_multiplier *multiply) {
    const rl_epilogue *e = &g->epilogue;
    float sums[RL_COLUMN_BLOCK], *y = g->y + row * g->y_step;
    for (rl_size j = 0; j < g->columns; j += RL_PANEL, panel += panel_bytes) {
        multiply(panel, g->depth, g->x + row * g->x_step, sums + j);
    }
    for (rl_size j = 0; j < g->columns; j += RL_LANES) {
        rl_size lanes = rl_least(g->columns - j, RL_LANES);
        rl_vec value = rl_load(sums + j);
        if (e->bias) value += rl_load_part(e->bias + j, lanes);
        if (e->residual) value += rl_load_part(e->residual + row * g->y_step + j, lanes);
        rl_store_part(y + j, rl_clamp(value, rl_splat(rl_real_value(e->low)), rl_splat(rl_real_value(e->high))), lanes);
    }
    rl_activate(e, y, 1, g->columns, 0);
}

RL_INLINE rl_size rl_narrow_depth(const rl_narrow_product *a) {
    return rl_most(a->window.taps_y * a->window.taps_x, 1) * a->gemm.depth;
}

RL_FUNCTION void rl_narrow_blocks(const rl_narrow_product *a, rl_size panel_bytes, rl_panel_widener *widen,
                                  rl_panel_multiplier *multiply, rl_size begin, rl_size end) {
    RL_ASSERT(a->gemm.rows > 0 && a->gemm.columns > 0 && a->gemm.depth > 0 && a->gemm.row_block > 0);
    const rl_gemm *whole = &a->gemm;
    const rl_epilogue *e = &whole->epilogue;
    const rl_window *window = a->window.taps_y ? &a->window : NULL;
    rl_size column_blocks = rl_blocks(whole->columns, RL_COLUMN_BLOCK), depth = rl_narrow_depth(a);
    rl_size row_blocks = rl_blocks(whole->rows, whole->row_block);
    rl_gemm g;
    rl_copy_words(&g, whole, sizeof g);
    for (rl_size unit = begin; unit < end; unit++) {
        rl_size batch = unit / column_blocks / row_blocks, column = unit % column_blocks * RL_COLUMN_BLOCK;
        rl_size row_block = unit / column_blocks % row_blocks, at = batch * whole->y_batch + column;
        const uint8_t *panel =
            a->panels + (batch * rl_blocks(whole->columns, RL_PANEL) + column / RL_PANEL) * panel_bytes;
        g.columns = rl_least(RL_COLUMN_BLOCK, whole->columns - column);
        g.x = whole->x + batch * whole->x_batch, g.y = whole->y + at;
        g.epilogue.bias = e->bias ? e->bias + batch * whole->columns + column : NULL;
        g.epilogue.residual = e->residual ? e->residual + at : NULL;
        if (!window && row_blocks == 1 && g.rows <= RL_FEW_ROWS) {
            for (rl_size row = 0; row < g.rows; row++) rl_narrow_row(&g, row, panel, panel_bytes, multiply);
            continue;
        }
        for (rl_size j = 0; j < g.columns; j += RL_PANEL, panel += panel_bytes) {
            widen(panel, depth, (float *)g.weights + j * depth);
        }
        rl_gemm_blocks(&g, window, a->zeros, row_block, row_block + 1);
    }
}

/* Weights come from memory, once, and the processor does not fetch far enough ahead by itself. */
RL_INLINE void rl_fetch_weights(const uint8_t *at) { __builtin_prefetch((const void *)((uintptr_t)at + 2048), 0, 3); }
