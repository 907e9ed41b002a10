/* Floats to quantized values. */
#include "kernels/quantized/qvalues.h"

#define RL_ENCODE_BLOCK 4096 /* Model files count their work in these. */

/* With a scale and zero point that were settled at build time. A unit of work is RL_ENCODE_BLOCK elements. */
typedef struct {
    const float *x;
    uint8_t *qvalues;
    rl_size count;
    rl_real inverse_scale;
    rl_size y_zero;
} rl_int8_encode_args;

RL_FUNCTION int rl_int8_encode(const rl_int8_encode_args *a, rl_size begin, rl_size end) {
    rl_size first = begin * RL_ENCODE_BLOCK, count = rl_least(end * RL_ENCODE_BLOCK, a->count) - first;
    return rl_encode(a->x + first, a->qvalues + first, count, rl_real_value(a->inverse_scale), a->y_zero);
}

/* Each row's scale spans it and 0. One that is not finite gets a scale of NaN. A unit of work is one row. */
typedef struct {
    const float *x;
    uint8_t *qvalues;
    float *scales, *zeros;
    rl_size columns, x_step;
} rl_int8_encode_rows_args;

RL_FUNCTION void rl_int8_encode_rows(const rl_int8_encode_rows_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(a->columns > 0);
    rl_size columns = a->columns;
    for (rl_size row = begin; row < end; row++) {
        const float *x = a->x + row * a->x_step;
        rl_vec lows = rl_splat(0), highs = lows, nan_unless_finite = lows;
        for (rl_size i = 0; i < columns; i += RL_LANES) {
            rl_vec values = rl_load_part(x + i, rl_least(columns - i, RL_LANES));
            lows = rl_min(values, lows), highs = rl_max(values, highs), nan_unless_finite += values - values;
        }
        int is_finite = rl_sum_lanes(nan_unless_finite) == 0;
        float below = rl_max_lanes(-lows), scale = rl_max_lanes(highs) / 255 + below / 255;
        scale = is_finite && scale > 0x1p-126f ? scale : 0x1p-126f;
        int32_t zero = is_finite ? rl_nearest(rl_splat(below / scale))[0] : 0;
        a->scales[row] = is_finite ? scale : RL_NAN, a->zeros[row] = (float)zero;
        rl_encode(x, a->qvalues + row * columns, columns, 1 / scale, zero);
    }
}
