/* Pooling with pixels in the lanes of its vectors. Each group is one channel. */
#include "kernels/planar/staging.h"

typedef struct {
    rl_planar layer;
    rl_size divisor; /* of each window's sum, or 0 to take its maximum */
} rl_f32_planar_pool_args;

RL_INLINE void rl_pool_block(float *y, const rl_planar_block *b, const rl_stage *s, rl_size divisor, int is_max) {
    rl_vec results[RL_PLANAR_VECTORS];
    RL_UNROLL for (int j = 0; j < RL_PLANAR_VECTORS; j++) results[j] = rl_load(b->from[j]);
    for (rl_size k = 1; k < s->depth; k++) {
        RL_UNROLL for (int j = 0; j < RL_PLANAR_VECTORS; j++) {
            rl_vec x = rl_load(b->from[j] + s->offsets[k]);
            results[j] = is_max ? rl_maximum(x, results[j]) : results[j] + x;
        }
    }
    RL_UNROLL for (int j = 0; j < RL_PLANAR_VECTORS; j++) {
        if (j < b->count) rl_store_part(y + b->at[j], is_max ? results[j] : results[j] / (float)divisor, b->lanes[j]);
    }
}

RL_FUNCTION void rl_f32_planar_pool(const rl_f32_planar_pool_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(a->layer.channels == 1 && a->layer.columns == 1);
    rl_stage s;
    rl_start_stage(&s, &a->layer);
    for (rl_size unit = begin; unit < end; unit++) {
        rl_planar_unit u;
        rl_stage_unit(&u, &s, &a->layer, unit, a->divisor ? 0 : -RL_INFINITY);
        for (rl_planar_block b; rl_next_block(&b, &u, &s, &a->layer.window);) {
            if (a->divisor) rl_pool_block(a->layer.y, &b, &s, a->divisor, 0);
            else rl_pool_block(a->layer.y, &b, &s, 0, 1);
        }
    }
}
