/* What tasks do with a model's scores. It is plain C, since it runs outside the kernels' instruction set. */
#include "tasks/c/heap.h"

/* For x <= 0. It is 0 below -87, and NaN for NaN. */
RL_FUNCTION float rl_scalar_exp(float x) {
    if (!(x > -87)) return x != x ? x : 0;
    int32_t n = (int32_t)(x * 1.44269504f - 0.5f);
    float r = (x - (float)n * 0.693359375f) + (float)n * 2.12194440e-4f;
    float series = 1 + r * (1 + r * (0.5f + r * (1.0f / 6 + r * (1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720))))));
    return series * rl_real_value((n + 127) << 23);
}

/* The first of the highest, from `first` up to `end`. */
RL_FUNCTION int32_t rl_best_score(const float *scores, int32_t first, int32_t end) {
    int32_t best = first;
    float highest = scores[first];
    for (int32_t i = first + 1; i < end; i++) {
        if (__builtin_expect(scores[i] > highest, 0)) highest = scores[best = i];
    }
    return best;
}

RL_FUNCTION void rl_rule_out(float *scores, int32_t first, int32_t end) {
    for (int32_t i = first; i < end; i++) scores[i] = -RL_INFINITY;
}

RL_FUNCTION void rl_rule_out_listed(float *scores, const uint32_t *list) {
    for (uint32_t i = 1; i <= list[0]; i++) scores[list[i]] = -RL_INFINITY;
}

/* A key for a heap, which then gives the highest score first. Its low half is the index. */
RL_INLINE uint64_t rl_rank_key(float score, int32_t index) {
    uint32_t bits = (uint32_t)rl_real_bits(score);
    return (uint64_t)(bits >> 31 ? bits : ~bits & INT32_MAX) << 32 | (uint32_t)index;
}
