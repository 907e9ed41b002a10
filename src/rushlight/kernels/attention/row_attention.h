/* Attention for one query at a time, as in decoding. It reads keys and values where they are, such as in a cache.
   A unit of work is one query of one head. */
#include "kernels/attention/running_softmax.h"

#define RL_ROW_KEYS 128

/* The elements of a key, and of a value, are adjacent. Each run of `group` heads shares its keys and values. */
typedef struct {
    const float *q, *keys, *values, *mask; /* mask may be null; its keys are adjacent */
    float *y;
    rl_size heads, group, queries, length, depth, value_depth, is_causal;
    rl_size q_batch, q_head, q_step, mask_batch, mask_head, mask_step, y_batch, y_head, y_step;
    rl_size keys_batch, keys_head, keys_step, values_batch, values_head, values_step;
    rl_real scale;
} rl_f32_row_attention_args;

RL_INLINE float rl_dot_floats(const float *a, const float *b, rl_size count) {
    rl_vec sums = rl_splat(0);
    rl_size i = 0;
    for (; i + RL_LANES <= count; i += RL_LANES) sums = rl_fma(rl_load(a + i), rl_load(b + i), sums);
    if (i < count) sums = rl_fma(rl_load_part(a + i, count - i), rl_load_part(b + i, count - i), sums);
    return rl_sum_lanes(sums);
}

/* The sum of `count` rows, `lanes` wide, each times its weight. Two sums keep the multiplier busy. */
RL_INLINE rl_vec rl_weighted_rows(const float *weights, const float *rows, rl_size step, rl_size count, rl_size lanes) {
    rl_vec even = rl_splat(0), odd = rl_splat(0);
    rl_size i = 0;
    for (; i + 2 <= count; i += 2) {
        even = rl_fma(rl_splat(weights[i]), rl_load_part(rows + i * step, lanes), even);
        odd = rl_fma(rl_splat(weights[i + 1]), rl_load_part(rows + (i + 1) * step, lanes), odd);
    }
    if (i < count) even = rl_fma(rl_splat(weights[i]), rl_load_part(rows + i * step, lanes), even);
    return even + odd;
}

RL_FUNCTION void rl_f32_row_attention(const rl_f32_row_attention_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(a->heads > 0 && a->group > 0 && a->queries > 0 && a->length >= 0);
    _Alignas(64) float scores[RL_ROW_KEYS];
    for (rl_size unit = begin; unit < end; unit++) {
        rl_size batch = unit / a->queries / a->heads, head = unit / a->queries % a->heads, query = unit % a->queries;
        const float *q = a->q + batch * a->q_batch + head * a->q_head + query * a->q_step;
        const float *keys = a->keys + batch * a->keys_batch + head / a->group * a->keys_head;
        const float *values = a->values + batch * a->values_batch + head / a->group * a->values_head;
        const float *mask =
            a->mask ? a->mask + batch * a->mask_batch + head * a->mask_head + query * a->mask_step : NULL;
        float *y = a->y + batch * a->y_batch + head * a->y_head + query * a->y_step;
        rl_size length = a->is_causal ? rl_least(a->length, query + 1) : a->length, key = 0;
        while (mask && length > 1 && mask[length - 1] == -RL_INFINITY)
            length--; /* the part of a cache not yet filled */
        rl_running_softmax state = {-RL_INFINITY, 0};

        do {
            rl_size count = rl_least(RL_ROW_KEYS, length - key);
            for (rl_size i = 0; i < count; i++) scores[i] = rl_dot_floats(q, keys + (key + i) * a->keys_step, a->depth);
            float shrink = rl_weigh(&state, scores, mask ? mask + key : NULL, rl_real_value(a->scale), count, count);
            for (rl_size i = 0; i < a->value_depth; i += RL_LANES) {
                rl_size lanes = rl_least(a->value_depth - i, RL_LANES);
                rl_vec sum = rl_weighted_rows(scores, values + key * a->values_step + i, a->values_step, count, lanes);
                rl_store_part(y + i, key ? rl_fma(rl_load_part(y + i, lanes), rl_splat(shrink), sum) : sum, lanes);
            }
        } while ((key += RL_ROW_KEYS) < length);
        rl_scale_row(y, a->value_depth, state.total == 0 ? 0 : 1 / state.total);
    }
}
