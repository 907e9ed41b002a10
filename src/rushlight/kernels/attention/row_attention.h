/* Attention for one query at a time, as in decoding. It reads keys and values where they are, such as in a cache.
   A unit of work is one query of one head. */
#include "kernels/attention/running_softmax.h"

#define RL_ROW_KEYS 64
#define RL_ROWS_A_FETCH 8
#define RL_ROW_QUERIES (RL_COMPACT ? 1 : 8) /* that take turns at a block of keys while it is in the cache */
#define RL_AT_ONCE (RL_LANES >= 4 && !RL_COMPACT ? 4 : 1) /* keys, or vectors of a value */

/* The elements of a key, and of a value, are adjacent. Each run of `group` heads shares its keys and values. */
typedef struct {
    const float *q, *keys, *values, *mask; /* mask may be null; its keys are adjacent */
    float *y;
    rl_size heads, group, queries, length, depth, value_depth, is_causal;
    rl_size q_batch, q_head, q_step, mask_batch, mask_head, mask_step, y_batch, y_head, y_step;
    rl_size keys_batch, keys_head, keys_step, values_batch, values_head, values_step;
    rl_real scale;
} rl_f32_row_attention_args;

/* Memory that is fetched a little at each step of a loop. A cache comes from main memory, and is read only once. */
typedef struct {
    uintptr_t next, end, step;
} rl_fetcher;

/* One of `shares` parts of `count` rows, over `steps` steps. Rows with gaps between them are left alone. */
RL_INLINE rl_fetcher rl_fetch_rows(const float *rows, rl_size first, rl_size count, rl_size width, rl_size row_step,
                                   rl_size share, rl_size shares, rl_size steps) {
    uintptr_t bytes = row_step == width && !RL_COMPACT ? (uintptr_t)rl_blocks(count * width * 4, shares) : 0;
    uintptr_t start = (uintptr_t)rows + (uintptr_t)(first * row_step * 4) + (uintptr_t)share * bytes;
    rl_fetcher fetcher = {start, start, bytes / (uintptr_t)steps};
    return fetcher;
}

RL_INLINE void rl_fetch_some(rl_fetcher *f) {
    for (f->end += f->step; !RL_COMPACT && f->next < f->end; f->next += 2 * RL_ALIGNMENT) {
        __builtin_prefetch((const void *)f->next, 0, 2);
        __builtin_prefetch((const void *)(f->next + RL_ALIGNMENT), 0, 2);
    }
}

/* In the lanes where `distance` is a clear bit, pairs of a's lanes are added, and in the others b's. */
RL_INLINE rl_vec rl_fold_pair(rl_vec a, rl_vec b, int distance) {
    rl_ints takes_b = (rl_lane_numbers() & distance) != 0;
    return rl_select(takes_b, b, a) + rl_swap_lanes(rl_select(takes_b, a, b), distance % RL_LANES);
}

/* Writes whole groups of RL_AT_ONCE scores, whose sums across lanes share their steps. */
RL_INLINE void rl_score_keys(float *scores, const float *q, const float *keys, rl_size step, rl_size count,
                             rl_size depth, rl_fetcher fetcher) {
    for (rl_size first = 0; first < count; first += RL_AT_ONCE) {
        const float *key[RL_AT_ONCE];
        rl_vec sums[4];
        rl_fetch_some(&fetcher);
        RL_UNROLL for (int k = 0; k < RL_AT_ONCE; k++) {
            key[k] = keys + rl_least(first + k, count - 1) * step, sums[k] = rl_splat(0);
        }
        rl_size i = 0;
        for (; i + RL_LANES <= depth; i += RL_LANES) {
            rl_vec part = rl_load(q + i);
            RL_UNROLL for (int k = 0; k < RL_AT_ONCE; k++) sums[k] = rl_fma(part, rl_load(key[k] + i), sums[k]);
        }
        RL_UNROLL for (int k = 0; k < RL_AT_ONCE; k++) {
            rl_size lanes = depth - i;
            if (lanes) sums[k] = rl_fma(rl_load_part(q + i, lanes), rl_load_part(key[k] + i, lanes), sums[k]);
        }
        if (RL_AT_ONCE > 1) {
            sums[0] = rl_fold_pair(rl_fold_pair(sums[0], sums[1], 1), rl_fold_pair(sums[2], sums[3], 1), 2);
        }
        RL_UNROLL for (int distance = RL_AT_ONCE; distance < RL_LANES; distance *= 2) {
            sums[0] += rl_swap_lanes(sums[0], distance);
        }
        __builtin_memcpy(scores + first, sums, RL_AT_ONCE * sizeof(float));
    }
}

/* y = y * shrink + the rows, each times its weight. It takes `width` vectors, of which the last has `lanes` lanes. */
RL_INLINE void rl_add_weighted_rows(float *y, float shrink, const float *weights, const float *rows, rl_size step,
                                    rl_size count, int width, rl_size lanes, rl_fetcher *fetcher) {
    rl_vec even[RL_AT_ONCE], odd[RL_AT_ONCE]; /* Two sums keep the multiplier busy. */
    RL_UNROLL for (int j = 0; j < width; j++) even[j] = rl_load_part(y + j * RL_LANES, lanes) * shrink;
    RL_UNROLL for (int j = 0; j < width; j++) odd[j] = rl_splat(0);
    rl_size i = 0;
    for (; i + 2 <= count; i += 2) {
        if (i % RL_ROWS_A_FETCH == 0) rl_fetch_some(fetcher);
        RL_UNROLL for (int j = 0; j < width; j++) {
            const float *row = rows + i * step + j * RL_LANES;
            even[j] = rl_fma(rl_splat(weights[i]), rl_load_part(row, lanes), even[j]);
            odd[j] = rl_fma(rl_splat(weights[i + 1]), rl_load_part(row + step, lanes), odd[j]);
        }
    }
    RL_UNROLL for (int j = 0; j < width; j++) {
        rl_size last = i * step + j * RL_LANES;
        if (i < count) even[j] = rl_fma(rl_splat(weights[i]), rl_load_part(rows + last, lanes), even[j]);
        rl_store_part(y + j * RL_LANES, even[j] + odd[j], lanes);
    }
}

typedef struct {
    const float *q, *mask;
    float *y;
    rl_size length;
    rl_running_softmax softmax;
} rl_row_query;

RL_INLINE void rl_start_query(rl_row_query *r, const rl_f32_row_attention_args *a, rl_size batch, rl_size head,
                              rl_size query) {
    r->q = a->q + batch * a->q_batch + head * a->q_head + query * a->q_step;
    r->mask = a->mask ? a->mask + batch * a->mask_batch + head * a->mask_head + query * a->mask_step : NULL;
    r->y = a->y + batch * a->y_batch + head * a->y_head + query * a->y_step;
    rl_size length = a->is_causal ? rl_least(a->length, query + 1) : a->length;
    while (r->mask && length > 1 && r->mask[length - 1] == -RL_INFINITY) length--; /* a cache's unfilled part */
    r->length = length, r->softmax.largest = -RL_INFINITY, r->softmax.total = 0;
    for (rl_size i = 0; i < a->value_depth; i += RL_LANES) {
        rl_store_part(r->y + i, rl_splat(0), rl_least(a->value_depth - i, RL_LANES));
    }
}

/* One query's turn at the block from `key` on. Meanwhile it fetches its share of the next block. */
RL_INLINE void rl_attend_to_block(rl_row_query *r, const rl_f32_row_attention_args *a, const float *keys,
                                  const float *values, rl_size key, rl_size share, rl_size shares) {
    const rl_size wide = RL_AT_ONCE * RL_LANES, next = key + RL_ROW_KEYS, depth = a->value_depth;
    const rl_size count = rl_least(RL_ROW_KEYS, r->length - key), step = a->values_step;
    const rl_size later = rl_least(RL_ROW_KEYS, r->length - key - count), groups = RL_ROW_KEYS / RL_AT_ONCE;
    _Alignas(64) float scores[RL_ROW_KEYS];
    rl_fetcher fetcher = rl_fetch_rows(keys, next, later, a->depth, a->keys_step, share, shares, groups);
    rl_score_keys(scores, r->q, keys + key * a->keys_step, a->keys_step, count, a->depth, fetcher);
    float shrink = rl_weigh(&r->softmax, scores, r->mask ? r->mask + key : NULL, rl_real_value(a->scale), count, count);

    rl_size passes = rl_most(depth / wide + rl_blocks(depth % wide, RL_LANES), 1), i = 0;
    fetcher = rl_fetch_rows(values, next, later, depth, step, share, shares, RL_ROW_KEYS / RL_ROWS_A_FETCH * passes);
    values += key * step;
    for (; RL_AT_ONCE > 1 && i + wide <= depth; i += wide) {
        rl_add_weighted_rows(r->y + i, shrink, scores, values + i, step, count, RL_AT_ONCE, RL_LANES, &fetcher);
    }
    for (; i < depth; i += RL_LANES) {
        rl_size lanes = rl_least(depth - i, RL_LANES);
        rl_add_weighted_rows(r->y + i, shrink, scores, values + i, step, count, 1, lanes, &fetcher);
    }
}

RL_FUNCTION void rl_f32_row_attention(const rl_f32_row_attention_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(a->heads > 0 && a->group > 0 && a->queries > 0 && a->length >= 0);
    rl_row_query queries[RL_ROW_QUERIES];
    for (rl_size unit = begin, count; unit < end; unit += count) {
        rl_size batch = unit / a->queries / a->heads, head = unit / a->queries % a->heads, shared = head / a->group;
        const float *keys = a->keys + batch * a->keys_batch + shared * a->keys_head;
        const float *values = a->values + batch * a->values_batch + shared * a->values_head;
        rl_size query = unit % a->queries, longest = 0;
        for (count = 0; count < RL_ROW_QUERIES && unit + count < end && head < a->heads && head / a->group == shared;) {
            rl_start_query(queries + count, a, batch, head, query);
            longest = rl_most(longest, queries[count++].length);
            if (++query == a->queries) query = 0, head++;
        }
        for (rl_size key = 0; key < longest; key += RL_ROW_KEYS) {
            for (rl_size i = 0; i < count; i++) {
                if (key < queries[i].length) rl_attend_to_block(queries + i, a, keys, values, key, i, count);
            }
        }
        for (rl_row_query *r = queries; r < queries + count; r++) {
            rl_scale_row(r->y, a->value_depth, r->softmax.total == 0 ? 0 : 1 / r->softmax.total);
        }
    }
}
