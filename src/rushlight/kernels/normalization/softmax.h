/* Softmax, or its logarithm, over each row. y is dense. A unit of work is one row. */
#include "kernels/common/tile_shapes.h"
#include "kernels/math/exp.h"
#include "kernels/math/log.h"
#include "kernels/normalization/moments.h"
#include "kernels/normalization/rows.h"

typedef struct {
    const float *x;
    float *y;
    rl_size columns, x_step, is_log;
} rl_f32_softmax_args;

RL_INLINE float rl_largest_in_row(const float *x, rl_size columns) {
    rl_size whole = columns & -RL_LANES, rest = columns - whole, i = 0;
    rl_vec even = rl_splat(-RL_INFINITY), odd = even;
    if (rest) odd = rl_select(rl_first_lanes(rest), rl_load_part(x + whole, rest), odd);
    for (; i + RL_LANES < whole; i += 2 * RL_LANES)
        even = rl_max(rl_load(x + i), even), odd = rl_max(rl_load(x + i + RL_LANES), odd);
    return rl_max_lanes(rl_max(odd, i < whole ? rl_max(rl_load(x + i), even) : even));
}

/* A logarithm needs only the sum, which is at least 1, so its small terms may be dropped. */
RL_INLINE rl_vec rl_softmax_weights(rl_vec x, int only_sums) {
    return only_sums ? rl_exp_flushed(x) : rl_scaled_exp(x);
}

/* Stores the weights of x - shift, and returns their sum. Meanwhile it asks for the row that lies so far `ahead`. */
RL_INLINE float rl_exponentiate_row(float *y, const float *x, rl_size columns, float shift, rl_size ahead,
                                    int only_sums) {
    rl_size paired = columns & -(2 * RL_LANES), lanes = rl_least(columns, RL_LANES);
    rl_vec total = rl_splat(0), lost = total;
    for (rl_size i = paired; i < columns; i += RL_LANES) { /* The last vector steps back, to be whole. */
        rl_size at = rl_least(i, columns - lanes);
        rl_vec weights = rl_softmax_weights(rl_load_part(x + at, lanes) - shift, only_sums);
        if (!only_sums) rl_store_part(y + at, weights, lanes);
        total += rl_zero_where(rl_first_lanes(i - at) | ~rl_first_lanes(lanes), weights);
    }
    for (rl_size i = 0; i < paired;) {
        rl_vec sums = rl_splat(0);
        for (rl_size end = rl_least(paired, i + 2 * RL_SUMMED_RUN * RL_LANES); i < end; i += 2 * RL_LANES) {
            /* Two at once, as each mostly waits for itself. */
            rl_vec first = rl_softmax_weights(rl_load(x + i) - shift, only_sums);
            rl_vec second = rl_softmax_weights(rl_load(x + i + RL_LANES) - shift, only_sums);
            sums += first + second;
            if (!only_sums) rl_store(y + i, first), rl_store(y + i + RL_LANES, second);
            RL_UNROLL for (int line = 0; line < 2 * RL_LANES; line += 16) {
                rl_fetch(x + i, ahead + line);
                if (only_sums) rl_fetch(y + i, line);
            }
        }
        if (columns <= 32 * RL_SUMMED_RUN * RL_LANES) total += sums;
        else rl_add_closely(&total, &lost, sums);
    }
    return rl_sum_lanes(total);
}

RL_FUNCTION void rl_f32_softmax(const rl_f32_softmax_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(a->columns >= 0);
    rl_size columns = a->columns, step = a->x_step, is_log = (RL_COMPACT || RL_LINKS(RL_LOGARITHMS_TILE)) && a->is_log;
    int only_sums = is_log && !RL_COMPACT;
    for (rl_size rows; begin < end && columns > 0; begin += rows) {
        const float *x = a->x + begin * step;
        float *y = a->y + begin * columns;
        rl_by_row shifts = {0}, totals = {rl_splat(1)};
        rows = rl_rows_together(end - begin, columns);
        for (rl_size i = 0; i < rows; i++) shifts.row[i] = rl_largest_in_row(x + i * step, columns);
        for (rl_size i = 0; i < rows && only_sums; i++)
            totals.row[i] = rl_exponentiate_row(y + i * columns, x + i * step, columns, shifts.row[i], rows * step, 1);
        for (rl_size i = 0; i < rows && !only_sums; i++)
            totals.row[i] = rl_exponentiate_row(y + i * columns, x + i * step, columns, shifts.row[i], rows * step, 0);
        rl_by_row factors = {is_log ? rl_log(totals.all * (only_sums ? 1 : 0x1p-32f)) : 1.0f / totals.all};
        for (rl_size i = 0; i < rows; i++, x += step, y += columns) {
            float shift = shifts.row[i], factor = factors.row[i];
            rl_size lanes = rl_least(columns, RL_LANES), at = columns - lanes, j = 0;
            rl_vec last = rl_load_part((is_log ? x : y) + at, lanes);
            for (; j < at && is_log; j += RL_LANES) rl_store(y + j, rl_load(x + j) - shift - factor);
            for (; j < at; j += RL_LANES) rl_store(y + j, rl_load(y + j) * factor);
            rl_store_part(y + at, is_log ? last - shift - factor : last * factor, lanes);
        }
    }
}
