/* Layer norm over each row. y is dense. A unit of work is one row. */
#include "kernels/normalization/moments.h"
#include "kernels/normalization/rows.h"

typedef struct {
    const float *x, *weight, *bias; /* weight and bias may be null */
    float *y;
    rl_size columns, x_step;
    rl_real epsilon;
} rl_f32_layer_norm_args;

RL_FUNCTION void rl_f32_layer_norm(const rl_f32_layer_norm_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(a->columns >= 0);
    const float *weight = a->weight, *bias = a->bias;
    rl_size columns = a->columns, step = a->x_step;
    float share = 1 / (float)columns;
    for (rl_size rows; begin < end; begin += rows) {
        const float *x = a->x + begin * step;
        float *y = a->y + begin * columns;
        rl_by_row centers = {0}, sums = {0}, squares = {0};
        rows = rl_rows_together(end - begin, columns);
        /* A second pass around the first one's mean loses nothing to cancellation, however far that is from zero. */
        for (rl_size i = 0; i < rows; i++) centers.row[i] = rl_moments(x + i * step, columns, 0, NULL) * share;
        for (rl_size i = 0; i < rows; i++)
            sums.row[i] = rl_moments(x + i * step, columns, centers.row[i], squares.row + i);
        rl_by_row corrections = {sums.all / (float)columns}, scales;
        rl_vec variances = rl_max(rl_splat(0), squares.all * share - corrections.all * corrections.all);
        scales.all = 1.0f / rl_sqrt(variances + rl_real_value(a->epsilon));
        for (rl_size i = 0; i < rows; i++, x += step, y += columns) {
            float center = centers.row[i], correction = corrections.row[i], scale = scales.row[i];
            for (rl_size j = 0; j < columns; j += RL_LANES) {
                rl_size lanes = rl_least(columns - j, RL_LANES);
                rl_vec result = (rl_load_part(x + j, lanes) - center - correction) * scale;
                if (weight) result *= rl_load_part(weight + j, lanes);
                if (bias) result += rl_load_part(bias + j, lanes);
                rl_store_part(y + j, result, lanes);
            }
        }
    }
}
