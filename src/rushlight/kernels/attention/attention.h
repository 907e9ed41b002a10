/* y = softmax(scale * q k' + mask) v, without ever storing the scores of a whole head.

   A query that may see no key gives zeros, as in PyTorch. A unit of work is RL_QUERY_BLOCK queries of one head. */
#include "kernels/attention/running_softmax.h"
#include "kernels/gemm/tile.h"

#define RL_QUERY_BLOCK 120 /* Model files count their work in these. */
#define RL_KEY_BLOCK (RL_LANES >= 8 ? 512 : 256)

/* keys holds k' and values holds v, both packed. Each run of `group` heads shares its keys and values. */
typedef struct {
    const float *q, *keys, *values, *mask; /* mask may be null; its keys are adjacent */
    float *y;
    rl_size heads, group, queries, length, depth, value_depth, is_causal;
    rl_size q_batch, q_head, q_step, mask_batch, mask_head, mask_step, y_batch, y_head, y_step;
    rl_size keys_batch, keys_head, values_batch, values_head;
    rl_real scale;
} rl_f32_attention_args;

/* One strip's c = addend + a * b, in which b is packed with `panel_depth` rows in each panel. */
RL_FUNCTION void rl_attention_product(rl_strip *s, const float *a, rl_size a_step, const float *b, rl_size panel_depth,
                                      float *c, rl_size c_step) {
    rl_point_at_rows(s, a, a_step);
    s->b = b;
    s->panel_step = panel_depth * RL_PANEL;
    s->c = c;
    s->c_step = c_step;
    rl_multiply_strip(s);
}

RL_FUNCTION void rl_f32_attention(const rl_f32_attention_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(a->heads > 0 && a->group > 0 && a->queries > 0 && a->length >= 0);
    _Alignas(64) float scores[RL_TILE_ROWS][RL_KEY_BLOCK];
    rl_running_softmax states[RL_QUERY_BLOCK];
    rl_size blocks = rl_blocks(a->queries, RL_QUERY_BLOCK);
    rl_strip s;
    s.taps = 1, s.bias = NULL, s.low = -RL_INFINITY, s.high = RL_INFINITY;
    s.prefetch = (uintptr_t)scores, s.prefetch_step = 0;

    for (rl_size unit = begin; unit < end; unit++) {
        rl_size batch = unit / blocks / a->heads, head = unit / blocks % a->heads;
        rl_size first = unit % blocks * RL_QUERY_BLOCK, last = rl_least(first + RL_QUERY_BLOCK, a->queries);
        const float *q = a->q + batch * a->q_batch + head * a->q_head;
        const float *keys = a->keys + batch * a->keys_batch + head / a->group * a->keys_head;
        const float *values = a->values + batch * a->values_batch + head / a->group * a->values_head;
        const float *mask = a->mask ? a->mask + batch * a->mask_batch + head * a->mask_head : NULL;
        float *y = a->y + batch * a->y_batch + head * a->y_head;
        for (rl_size i = 0; i < last - first; i++) states[i].largest = -RL_INFINITY, states[i].total = 0;

        for (rl_size key = 0; key < a->length; key += RL_KEY_BLOCK) {
            for (rl_size query = first; query < last; query += s.rows) {
                s.rows = rl_strip_rows(last - query);
                rl_size count = rl_least(RL_KEY_BLOCK, a->length - key);
                if (a->is_causal) count = rl_least(count, query + s.rows - key);
                if (count <= 0) continue;

                s.columns = count, s.depth = a->depth, s.addend = NULL;
                rl_attention_product(&s, q + query * a->q_step, a->q_step, keys + key * a->depth, a->depth, scores[0],
                                     RL_KEY_BLOCK);
                for (rl_size i = 0, row = query; i < s.rows; i++, row++) {
                    rl_size visible = a->is_causal ? rl_least(count, row + 1 - key) : count;
                    float shrink =
                        rl_weigh(&states[row - first], scores[i], mask ? mask + row * a->mask_step + key : NULL,
                                 rl_real_value(a->scale), visible, count);
                    if (key && shrink != 1) rl_scale_row(y + row * a->y_step, a->value_depth, shrink);
                }
                s.columns = a->value_depth, s.depth = count, s.addend = key ? y + query * a->y_step : NULL;
                rl_attention_product(&s, scores[0], RL_KEY_BLOCK, values + key * RL_PANEL, a->length,
                                     y + query * a->y_step, a->y_step);
            }
        }
        for (rl_size row = first; row < last; row++) {
            float total = states[row - first].total;
            rl_scale_row(y + row * a->y_step, a->value_depth, total == 0 ? 0 : 1 / total);
        }
    }
}
