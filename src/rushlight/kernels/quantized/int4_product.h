/* Linear layers with weights of four bits, on inputs that got a scale and a zero at run time.

   A weight is (q - 8) * scale, with a scale for each `group` along the depth. For each group, a panel has RL_PANEL
   scales and then [group / 8][RL_PANEL] words. A word has one quad in its bytes' low halves, and the next in the high. */
#include "kernels/quantized/int4_tile.h"

/* `totals` has the sum of each column's weights. It and the bias are filled out to whole panels. y is dense.
   A unit of work is as in rl_gemm. */
typedef struct {
    const uint8_t *x, *panels;
    const float *x_scales, *x_zeros, *totals;
    float *y;
    rl_size rows, columns, depth, row_block, x_step, group, qparams_rows;
    rl_epilogue epilogue;
} rl_int4_product_args;

RL_INLINE rl_size rl_int4_group_bytes(rl_size group) { return (4 + group / 2) * RL_PANEL; }

/* RL_INT4_VECTORS vectors of columns, in up to RL_INT4_ROWS rows. */
RL_FUNCTION void rl_int4_block(const rl_int4_product_args *a, rl_size row, rl_size rows, rl_size column, int is_first) {
    const rl_epilogue *e = &a->epilogue;
    const uint8_t *x[RL_INT4_ROWS], *b[RL_INT4_VECTORS];
    rl_vec totals[RL_INT4_ROWS][RL_INT4_VECTORS];
    rl_size panel_bytes = a->depth / a->group * rl_int4_group_bytes(a->group);
    RL_UNROLL for (int j = 0; j < RL_INT4_VECTORS; j++) {
        size_t first = (size_t)(column + j * RL_LANES < a->columns ? column + j * RL_LANES : column);
        b[j] = a->panels + first / RL_PANEL * panel_bytes + first % RL_PANEL * 4;
        RL_UNROLL for (int i = 0; i < RL_INT4_ROWS; i++) totals[i][j] = rl_splat(0);
    }
    RL_UNROLL for (int i = 0; i < RL_INT4_ROWS; i++) x[i] = a->x + (row + rl_least(i, rows - 1)) * a->x_step;
    uintptr_t ahead = (uintptr_t)b[RL_INT4_VECTORS - 1] + (is_first ? RL_INT4_AHEAD : 0);
    uintptr_t next_block = (uintptr_t)b[RL_INT4_VECTORS - 1] + (uintptr_t)panel_bytes;
    if (RL_LANES > 1 && rows == 1) rl_int4_tile(totals, x, b, NULL, a->depth, a->group, next_block, 1);
    else rl_int4_tile(totals, x, b, NULL, a->depth, a->group, ahead, RL_INT4_ROWS);

    rl_vec low = rl_splat(rl_real_value(e->low)), high = rl_splat(rl_real_value(e->high));
    const float *weight_totals = a->totals + column, *bias = e->bias, *residual = e->residual;
    const rl_size width = rl_least(a->columns - column, RL_INT4_VECTORS * RL_LANES);
    for (rl_size i = 0; i < rows; i++) {
        const rl_size qparams = a->qparams_rows == 1 ? row + i : (row + i) / a->qparams_rows;
        const rl_size at = (row + i) * a->columns + column;
        const float zero = a->x_zeros[qparams] - RL_INT4_BIAS, scale = a->x_scales[qparams];
        float *y = a->y + at;
        for (rl_size j = 0; j < width; j += RL_LANES) {
            rl_size lanes = rl_least(width - j, RL_LANES);
            rl_vec value = totals[i][(size_t)j / RL_LANES] * RL_INT4_UNIT - rl_load(weight_totals + j) * zero;
            value *= scale;
            if (bias) value += rl_load(bias + column + j);
            if (residual) value += rl_load_part(residual + at + j, lanes);
            rl_store_part(y + j, rl_clamp(value, low, high), lanes);
        }
    }
}

RL_FUNCTION void rl_int4_product(const rl_int4_product_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(a->group > 0 && a->group % RL_INT4_RUN == 0 && a->depth % a->group == 0 && a->qparams_rows > 0);
    rl_size column_blocks = rl_blocks(a->columns, RL_COLUMN_BLOCK);
    for (rl_size unit = begin; unit < end; unit++) {
        rl_size column = unit % column_blocks * RL_COLUMN_BLOCK, first = unit / column_blocks * a->row_block;
        rl_size columns = rl_least(RL_COLUMN_BLOCK, a->columns - column), rows = rl_least(a->row_block, a->rows - first);
        for (rl_size j = 0; j < columns; j += RL_INT4_VECTORS * RL_LANES) {
            for (rl_size i = 0; i < rows; i += RL_INT4_ROWS)
                rl_int4_block(a, first + i, rl_least(rows - i, RL_INT4_ROWS), column + j, !i);
        }
        rl_activate(&a->epilogue, a->y + first * a->columns + column, rows, columns, a->columns);
    }
}
