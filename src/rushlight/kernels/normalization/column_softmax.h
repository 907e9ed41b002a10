/* Softmax, or its logarithm, down each column of x[matrix][rows][columns]. y is dense.
   A unit of work is RL_SOFTMAX_COLUMNS columns of one matrix. */
#include "kernels/math/exp.h"
#include "kernels/math/log.h"
#include "kernels/normalization/moments.h"

#define RL_SOFTMAX_COLUMNS 128 /* Model files count their work in these. */

typedef struct {
    const float *x;
    float *y;
    rl_size rows, columns, x_matrix, x_step, is_log;
} rl_f32_column_softmax_args;

RL_FUNCTION void rl_f32_column_softmax(const rl_f32_column_softmax_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(a->rows >= 0 && a->columns > 0);
    rl_size rows = a->rows, columns = a->columns, step = a->x_step, blocks = rl_blocks(columns, RL_SOFTMAX_COLUMNS);
    rl_vec shifts[RL_SOFTMAX_COLUMNS / RL_LANES], totals[RL_SOFTMAX_COLUMNS / RL_LANES];
    rl_vec lost[RL_SOFTMAX_COLUMNS / RL_LANES];
    for (rl_size unit = begin, is_log = a->is_log; unit < end; unit++) {
        rl_size first = unit % blocks * RL_SOFTMAX_COLUMNS, width = rl_least(columns - first, RL_SOFTMAX_COLUMNS);
        const float *x = a->x + (unit / blocks * a->x_matrix + first);
        float *y = a->y + (unit / blocks * rows * columns + first);
        for (rl_size j = 0; j * RL_LANES < width; j++)
            shifts[j] = rl_splat(-RL_INFINITY), totals[j] = lost[j] = rl_splat(0);
        for (rl_size i = 0; i < rows; i++) {
            for (rl_size j = 0, at = 0; at < width; j++, at += RL_LANES)
                shifts[j] = rl_max(rl_load_part(x + i * step + at, rl_least(width - at, RL_LANES)), shifts[j]);
        }
        for (rl_size run = 0; run < rows; run += RL_SUMMED_RUN) {
            for (rl_size j = 0, at = 0; at < width; j++, at += RL_LANES) {
                rl_vec sums = rl_splat(0);
                rl_size lanes = rl_least(width - at, RL_LANES);
                for (rl_size i = run; i < rl_least(rows, run + RL_SUMMED_RUN); i++) {
                    rl_vec weights = rl_scaled_exp(rl_load_part(x + i * step + at, lanes) - shifts[j]);
                    rl_store_part(y + i * columns + at, weights, lanes);
                    sums += weights;
                }
                rl_add_closely(totals + j, lost + j, sums);
            }
        }
        for (rl_size j = 0; j * RL_LANES < width; j++)
            totals[j] = is_log ? rl_log(totals[j] * 0x1p-32f) : 1.0f / totals[j];
        for (rl_size i = 0; i < rows; i++, x += step, y += columns) {
            for (rl_size j = 0, at = 0; at < width; j++, at += RL_LANES) {
                rl_size lanes = rl_least(width - at, RL_LANES);
                rl_vec given = rl_load_part((is_log ? x : y) + at, lanes);
                rl_store_part(y + at, is_log ? given - shifts[j] - totals[j] : given * totals[j], lanes);
            }
        }
    }
}
