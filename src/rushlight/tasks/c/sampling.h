/* Draws a token: by temperature, then top-k, then top-p, then min-p, in transformers' order. */
#include "tasks/c/scores.h"

/* SplitMix64, to a float from 0 up to 1. */
RL_INLINE float rl_next_random(uint64_t *state) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15u;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9u;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebu;
    return (float)(int32_t)((bits ^ bits >> 31) >> 40) * 0x1p-24f;
}

/* Writes over the scores. `keys` has room for a key for each. A `top_k` of 0 is no limit. */
RL_FUNCTION int32_t rl_sample(float *scores, int32_t count, float temperature, uint32_t top_k, float top_p,
                              float min_p, uint64_t *random, uint64_t *keys) {
    int32_t best = rl_best_score(scores, 0, count);
    if (temperature == 0) return best;
    float highest = scores[best];
    int is_ranked = top_k || top_p < 1;
    double total = 0;
    rl_heap rest = {keys, 0};
    for (int32_t i = 0; i < count; i++) {
        float logit = scores[i];
        if (!((scores[i] = rl_scalar_exp((logit - highest) / temperature)) > 0)) continue;
        total += scores[i];
        if (is_ranked) rl_heap_push(&rest, rl_rank_key(logit, i));
        else keys[rest.count++] = (uint32_t)i;
    }

    /* Popped keys gather at the end, so the candidates are from `first` up to `end`, the best last. */
    rl_size end = rest.count, first = 0;
    if (top_k && top_k < (uint64_t)end) {
        for (total = 0; end - rest.count < (rl_size)top_k;) total += scores[(uint32_t)rl_heap_pop(&rest)];
        first = rest.count;
    }
    if (top_p < 1) {
        double wanted = top_p * total;
        rl_size at = end;
        for (total = 0; at > first && total < wanted; total += scores[(uint32_t)keys[--at]]) {
            if (at == rest.count) rl_heap_pop(&rest);
        }
        first = at;
    }
    if (min_p > 0) total = 0;
    for (rl_size at = first; min_p > 0 && at < end; at++) {
        float *weight = scores + (uint32_t)keys[at]; /* The best token's is 1. */
        total += *weight = *weight < min_p ? 0 : *weight;
    }
    double left = total * rl_next_random(random);
    for (rl_size at = end; at > first && left >= 0; left -= scores[best]) best = (int32_t)(uint32_t)keys[--at];
    return best;
}
