/* A sparse product for a few rows. A unit of work is RL_COLUMN_BLOCK columns of one row. */
#include "kernels/sparse/sparse.h"

typedef float rl_four __attribute__((vector_size(16)));

typedef struct {
    rl_sparse_product product;
} rl_sparse_rows_args;

/* Four lanes on any processor: a wider vector takes longer to fill than it saves, and a gather longer still. */
RL_INLINE rl_four rl_slice_products(const float *x, const float *values, const uint16_t *places) {
    rl_four weights;
    uint64_t four; /* Loads are what limits it, so the places come in one. */
    __builtin_memcpy(&weights, values, sizeof weights), __builtin_memcpy(&four, places, sizeof four);
    return weights * (rl_four){x[four & 0xffff], x[(uint32_t)four >> 16], x[four >> 32 & 0xffff], x[four >> 48]};
}

RL_INLINE int rl_is_finite_row(const float *x, rl_size count) {
    rl_ints has_other = {0};
    for (rl_size k = 0; k < count; k += RL_LANES) {
        has_other |= ~(rl_abs(rl_load_part(x + k, rl_least(count - k, RL_LANES))) < RL_INFINITY);
    }
    return rl_sum_lanes(rl_select(has_other, rl_splat(1), rl_splat(0))) == 0;
}

RL_FUNCTION void rl_sparse_rows(const rl_sparse_rows_args *args, rl_size begin, rl_size end) {
    RL_ASSERT(args->product.columns > 0 && args->product.depth > 0 && args->product.starts[0] == 0);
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
        for (rl_size j = column; j < column + columns && is_finite; j += RL_SLICE) {
            rl_four even = {0}, odd = {0};
            rl_size at = a->starts[j / RL_SLICE], last = a->starts[j / RL_SLICE + 1];
            for (; at + 2 * RL_SLICE <= last; at += 2 * RL_SLICE) {
                even += rl_slice_products(x, values + at, places + at);
                odd += rl_slice_products(x, values + at + RL_SLICE, places + at + RL_SLICE);
            }
            if (at < last) even += rl_slice_products(x, values + at, places + at);
            even += odd;
            RL_UNROLL for (int i = 0; i < RL_SLICE; i++) sums[a->owners[j + i]] = even[i];
        }
        if (!is_finite) rl_add_skipped_terms(a, x, 1, column, columns, sums);
        rl_finish_sparse_row(a, row, column, columns, sums);
        rl_activate(&a->epilogue, a->y + row * a->y_step + column, 1, columns, 0);
    }
}
