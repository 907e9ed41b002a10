/* The softmax of attention, over scores that come a block at a time. */
#include "kernels/math/exp.h"

/* The largest score and the total weight that a query has seen. */
typedef struct {
    float largest, total;
} rl_running_softmax;

/* What a mask hides is hidden even if its score is NaN, as that of a normalized row of padding is. */
RL_INLINE rl_vec rl_masked_score(rl_vec product, rl_vec scale, rl_vec mask) {
    return rl_select(mask == -RL_INFINITY, mask, rl_fma(product, scale, mask));
}

/* Turns a query's `count` scores into weights, of which only the first `visible` are not zero.
   Returns the factor by which the weights of earlier blocks shrink. */
RL_INLINE float rl_weigh(rl_running_softmax *state, float *scores, const float *mask, float scale, rl_size visible,
                         rl_size count) {
    rl_vec largest = rl_splat(state->largest), totals = rl_splat(0), scales = rl_splat(scale);
    rl_size i = 0;
    for (; i + RL_LANES <= visible; i += RL_LANES) {
        rl_vec score = rl_load(scores + i);
        score = mask ? rl_masked_score(score, scales, rl_load(mask + i)) : score * scales;
        rl_store(scores + i, score);
        largest = rl_max(score, largest);
    }
    if (i < visible) {
        rl_vec added = mask ? rl_load_part(mask + i, visible - i) : rl_splat(0);
        rl_vec score = rl_masked_score(rl_load_part(scores + i, visible - i), scales, added);
        score = rl_select(rl_first_lanes(visible - i), score, rl_splat(-RL_INFINITY));
        rl_store(scores + i, score);
        largest = rl_max(score, largest);
    }

    float peak = rl_max_lanes(largest), shift = peak == -RL_INFINITY ? 0 : peak;
    for (i = 0; i < visible; i += RL_LANES) {
        rl_vec weights = rl_exp_flushed(rl_load(scores + i) - shift);
        rl_store(scores + i, weights);
        totals += weights;
    }
    for (; i < count; i += RL_LANES) rl_store(scores + i, rl_splat(0));

    float shrink = rl_exp_flushed(rl_splat(state->largest - shift))[0];
    state->largest = peak;
    state->total = state->total * shrink + rl_sum_lanes(totals);
    return shrink;
}

RL_INLINE void rl_scale_row(float *y, rl_size count, float factor) {
    for (rl_size i = 0; i < count; i += RL_LANES) {
        rl_size lanes = rl_least(count - i, RL_LANES);
        rl_store_part(y + i, rl_load_part(y + i, lanes) * factor, lanes);
    }
}
