/* A sparse product for many rows. x is packed in panels of RL_PANEL rows, [depth][RL_PANEL], so each weight multiplies
   whole vectors. A unit of work is RL_COLUMN_BLOCK columns of one panel. */
#include "kernels/transpose/square.h"
#include "kernels/sparse/sparse.h"

typedef struct {
    rl_sparse_product product;
} rl_sparse_panels_args;

/* NaN for each row that is not finite, and 0 for the others. */
RL_INLINE void rl_mark_rows(const float *x, rl_size depth, float *marks) {
    for (int i = 0; i < RL_PANEL; i += RL_LANES) {
        rl_ints has_other = {0};
        for (rl_size k = 0; k < depth; k++) has_other |= ~(rl_abs(rl_load(x + k * RL_PANEL + i)) < RL_INFINITY);
        rl_store(marks + i, (rl_vec)has_other);
    }
}

RL_INLINE void rl_sparse_slice(const rl_sparse_product *a, const float *x, rl_size first, float to[][RL_PANEL]) {
    enum { VECTORS = RL_PANEL / RL_LANES };
    const float *values = a->values;
    const uint16_t *places = a->places;
    rl_vec sums[RL_SLICE][VECTORS];
    RL_UNROLL for (int i = 0; i < RL_SLICE * VECTORS; i++) sums[i / VECTORS][i % VECTORS] = rl_splat(0);
    for (rl_size at = a->starts[first / RL_SLICE], last = a->starts[first / RL_SLICE + 1]; at < last; at += RL_SLICE) {
        RL_UNROLL for (int i = 0; i < RL_SLICE; i++) {
            const float *from = x + (size_t)places[at + i] * RL_PANEL;
            rl_vec weight = rl_splat(values[at + i]);
            RL_UNROLL for (int j = 0; j < VECTORS; j++)
                sums[i][j] = rl_fma(weight, rl_load(from + j * RL_LANES), sums[i][j]);
        }
    }
    RL_UNROLL for (int i = 0; i < RL_SLICE; i++) {
        RL_UNROLL for (int j = 0; j < VECTORS; j++) rl_store(to[a->owners[first + i]] + j * RL_LANES, sums[i][j]);
    }
}

RL_FUNCTION void rl_sparse_panels(const rl_sparse_panels_args *args, rl_size begin, rl_size end) {
    RL_ASSERT(args->product.columns > 0 && args->product.depth > 0 && args->product.starts[0] == 0);
    const rl_sparse_product *a = &args->product;
    rl_size column_blocks = rl_blocks(a->columns, RL_COLUMN_BLOCK);
    _Alignas(64) float by_column[RL_COLUMN_BLOCK][RL_PANEL], by_row[RL_PANEL][RL_COLUMN_BLOCK], marks[RL_PANEL];
    for (rl_size unit = begin; unit < end; unit++) {
        rl_size row = unit / column_blocks * RL_PANEL, column = unit % column_blocks * RL_COLUMN_BLOCK;
        rl_size rows = rl_least(RL_PANEL, a->rows - row), columns = rl_least(RL_COLUMN_BLOCK, a->columns - column);
        const float *x = a->x + row * a->depth;
        if (unit == begin || column == 0) rl_mark_rows(x, a->depth, marks);
        for (rl_size j = 0; j < columns; j += RL_SLICE) rl_sparse_slice(a, x, column + j, by_column);
        rl_transpose(by_row[0], RL_COLUMN_BLOCK, by_column[0], RL_PANEL, columns, RL_PANEL);
        for (rl_size i = 0; i < rows; i++) {
            if (marks[i] != 0) rl_add_skipped_terms(a, x + i, RL_PANEL, column, columns, by_row[i]);
            rl_finish_sparse_row(a, row + i, column, columns, by_row[i]);
        }
        rl_activate(&a->epilogue, a->y + row * a->y_step + column, rows, columns, a->y_step);
    }
}

/* Packs x[rows][depth] for it. A unit of work is one panel. */
typedef struct {
    const float *x;
    float *y;
    rl_size rows, depth, x_step;
} rl_sparse_pack_args;

RL_FUNCTION void rl_sparse_pack(const rl_sparse_pack_args *a, rl_size begin, rl_size end) {
    for (rl_size row = begin * RL_PANEL; row < end * RL_PANEL; row += RL_PANEL) {
        float *y = a->y + row * a->depth;
        rl_size rows = rl_least(RL_PANEL, a->rows - row);
        for (rl_size at = 0; at < a->depth * RL_PANEL && rows < RL_PANEL; at += RL_LANES) rl_store(y + at, rl_splat(0));
        rl_transpose(y, RL_PANEL, a->x + row * a->x_step, a->x_step, rows, a->depth);
    }
}
