/* A sparse product for a few rows. A unit of work is RL_COLUMN_BLOCK columns of one row. */
#include "sparse/sparse.h"
#include "sparse/transpose.h"

typedef struct {
    rl_sparse_product product;
} rl_sparse_rows_args;

/* Four lanes on any processor: a wider vector takes longer to fill than it saves, and gather instructions longer still. */
RL_INLINE rl_four rl_run_products(const float *x, const float *values, const uint16_t *places) {
    rl_four weights;
    __builtin_memcpy(&weights, values, sizeof weights);
    return weights * (rl_four){x[places[0]], x[places[1]], x[places[2]], x[places[3]]};
}

RL_INLINE int rl_is_finite_row(const float *x, rl_size count) {
    rl_ints has_other = {0};
    for (rl_size k = 0; k < count; k += RL_LANES) {
        has_other |= ~(rl_abs(rl_load_part(x + k, rl_least(count - k, RL_LANES))) < RL_INFINITY);
    }
    return rl_sum_lanes(rl_select(has_other, rl_splat(1), rl_splat(0))) == 0;
}

RL_FUNCTION void rl_sparse_rows(const rl_sparse_rows_args *args, rl_size begin, rl_size end) {
    const rl_sparse_product *a = &args->product;
    const float *values = a->values;
    const uint16_t *places = a->places;
    rl_size column_blocks = rl_blocks(a->columns, RL_COLUMN_BLOCK);
    float sums[RL_COLUMN_BLOCK];
    int is_finite = 0;
    for (rl_size unit = begin; unit < end; unit++) {
        rl_size row = unit / column_blocks, column = unit % column_blocks * RL_COLUMN_BLOCK;
        rl_size columns = rl_least(RL_COLUMN_BLOCK, a->columns - column);
        const float *x = a->x + row * a->x_step;
        if (unit == begin || column == 0) is_finite = rl_is_finite_row(x, a->depth);
        for (rl_size j = 0; j < columns && is_finite; j++) {
            rl_four even = {0}, odd = {0};
            rl_size at = a->starts[column + j], last = a->starts[column + j + 1];
            for (; at + 2 * RL_SPARSE_RUN <= last; at += 2 * RL_SPARSE_RUN) {
                even += rl_run_products(x, values + at, places + at);
                odd += rl_run_products(x, values + at + RL_SPARSE_RUN, places + at + RL_SPARSE_RUN);
            }
            if (at < last) even += rl_run_products(x, values + at, places + at);
            even += odd;
            sums[j] = (even[0] + even[2]) + (even[1] + even[3]);
        }
        if (!is_finite) rl_add_skipped_terms(a, x, 1, column, columns, sums);
        rl_finish_sparse_row(a, row, column, columns, sums);
        rl_activate(&a->epilogue, a->y + row * a->y_step + column, 1, columns, 0);
    }
}
