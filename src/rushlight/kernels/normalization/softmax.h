/* Softmax, or its logarithm, over each row. y is dense. A unit of work is one row. */
#include "kernels/loops.h"
#include "kernels/math/exp.h"
#include "kernels/math/log.h"

typedef struct {
    const float *x;
    float *y;
    rl_size columns, x_step, is_log;
} rl_f32_softmax_args;

RL_FUNCTION void rl_f32_softmax(const rl_f32_softmax_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(a->columns >= 0);
    rl_size columns = a->columns;
    for (rl_size row = begin; row < end; row++) {
        const float *x = a->x + row * a->x_step;
        float *y = a->y + row * columns;
        rl_vec largest = rl_splat(-RL_INFINITY), sums = rl_splat(0), lost = rl_splat(0);
        for (rl_size i = 0; i < columns; i += RL_LANES) {
            rl_size lanes = rl_least(columns - i, RL_LANES);
            largest = rl_max(rl_select(rl_first_lanes(lanes), rl_load_part(x + i, lanes), largest), largest);
        }
        float shift = rl_max_lanes(largest);
        for (rl_size i = 0; i < columns; i += RL_LANES) {
            rl_size lanes = rl_least(columns - i, RL_LANES);
            rl_vec weights = rl_exp(rl_load_part(x + i, lanes) - shift);
            rl_store_part(y + i, weights, lanes);
            RL_ACCUMULATE(sums, lost, rl_select(rl_first_lanes(lanes), weights, rl_splat(0)));
        }
        rl_vec total = rl_splat(rl_sum_lanes(sums + lost)), factor = a->is_log ? rl_log(total) : 1.0f / total;
        for (rl_size i = 0; i < columns; i += RL_LANES) {
            rl_size lanes = rl_least(columns - i, RL_LANES);
            rl_vec result =
                a->is_log ? rl_load_part(x + i, lanes) - shift - factor : rl_load_part(y + i, lanes) * factor;
            rl_store_part(y + i, result, lanes);
        }
    }
}
