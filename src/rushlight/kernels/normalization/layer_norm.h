/* Layer norm over each row. y is dense. A unit of work is one row. */
typedef struct {
    const float *x, *weight, *bias; /* weight and bias may be null */
    float *y;
    rl_size columns, x_step;
    rl_real epsilon;
} rl_f32_layer_norm_args;

/* Sums (x - center) and its square. Long rows are summed in blocks, which bounds the rounding error. */
RL_INLINE void rl_moments(const float *x, rl_size count, float center, float *sum, float *squares) {
    rl_vec all_sums = rl_splat(0), all_squares = rl_splat(0);
    for (rl_size block = 0; block < count; block += 256 * RL_LANES) {
        rl_vec block_sums = rl_splat(0), block_squares = rl_splat(0);
        for (rl_size i = block; i < rl_least(count, block + 256 * RL_LANES); i += RL_LANES) {
            rl_size lanes = rl_least(count - i, RL_LANES);
            rl_vec distance = rl_select(rl_first_lanes(lanes), rl_load_part(x + i, lanes) - center, rl_splat(0));
            block_sums += distance;
            block_squares = rl_fma(distance, distance, block_squares);
        }
        all_sums += block_sums;
        all_squares += block_squares;
    }
    *sum = rl_sum_lanes(all_sums);
    *squares = rl_sum_lanes(all_squares);
}

RL_FUNCTION void rl_f32_layer_norm(const rl_f32_layer_norm_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(a->columns >= 0);
    const float *weight = a->weight, *bias = a->bias;
    rl_size columns = a->columns;
    for (rl_size row = begin; row < end; row++) {
        const float *x = a->x + row * a->x_step;
        float *y = a->y + row * columns, sum, squares;
        /* A second pass around the first one's mean loses nothing to cancellation, however far that is from zero. */
        rl_moments(x, columns, 0, &sum, &squares);
        float center = sum / (float)columns;
        rl_moments(x, columns, center, &sum, &squares);
        float correction = sum / (float)columns, variance = squares / (float)columns - correction * correction;
        rl_vec scale = 1.0f / rl_sqrt(rl_max(rl_splat(0), rl_splat(variance)) + rl_real_value(a->epsilon));
        for (rl_size i = 0; i < columns; i += RL_LANES) {
            rl_size lanes = rl_least(columns - i, RL_LANES);
            rl_vec result = (rl_load_part(x + i, lanes) - center - correction) * scale;
            if (weight) result *= rl_load_part(weight + i, lanes);
            if (bias) result += rl_load_part(bias + i, lanes);
            rl_store_part(y + i, result, lanes);
        }
    }
}
