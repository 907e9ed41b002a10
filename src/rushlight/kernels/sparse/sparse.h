/* y = epilogue(x[rows][depth] * weights), where only the weights that are not 0 are stored, column by column. */
#include "kernels/gemm/gemm.h"

#define RL_SLICE 4 /* Model files depend on it. */

/* Each block of RL_COLUMN_BLOCK columns is sorted by length and cut into slices, which are filled out with zeros to
   their longest column. `owners` says which of its block's columns each place in a slice has. Slice i has the
   `values`, and their depths in `places`, from starts[i] to starts[i + 1], with its columns taking turns. */
typedef struct {
    const float *x, *values;
    const uint16_t *places;
    const int32_t *starts;
    const uint8_t *owners;
    float *y;
    rl_size rows, columns, depth, x_step, y_step;
    rl_epilogue epilogue;
} rl_sparse_product;

/* Zero times infinity or NaN is NaN, and the dense product would have had those terms. */
RL_FUNCTION void rl_add_skipped_terms(const rl_sparse_product *a, const float *x, rl_size step, rl_size column,
                                      rl_size columns, float *sums) {
    rl_size all = 0;
    for (rl_size k = 0; k < a->depth; k++) all += x[k * step] - x[k * step] != 0;
    for (rl_size j = column; j < column + rl_blocks(columns, RL_SLICE) * RL_SLICE; j++) {
        rl_size met = 0;
        float sum = 0;
        for (rl_size at = a->starts[j / RL_SLICE] + j % RL_SLICE; at < a->starts[j / RL_SLICE + 1]; at += RL_SLICE) {
            float value = x[a->places[at] * step];
            if (a->values[at] != 0) met += value - value != 0, sum += value * a->values[at];
        }
        sums[a->owners[j]] = met < all ? RL_NAN : sum;
    }
}

RL_INLINE void rl_finish_sparse_row(const rl_sparse_product *a, rl_size row, rl_size column, rl_size columns,
                                    const float *sums) {
    const rl_epilogue *e = &a->epilogue;
    rl_vec low = rl_splat(rl_real_value(e->low)), high = rl_splat(rl_real_value(e->high));
    for (rl_size j = 0, at = row * a->y_step + column; j < columns; j += RL_LANES) {
        rl_size lanes = rl_least(columns - j, RL_LANES);
        rl_vec value = rl_load_part(sums + j, lanes);
        if (e->bias) value += rl_load_part(e->bias + column + j, lanes);
        if (e->residual) value += rl_load_part(e->residual + at + j, lanes);
        rl_store_part(a->y + at + j, rl_clamp(value, low, high), lanes);
    }
}
