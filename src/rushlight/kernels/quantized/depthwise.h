/* Depthwise convolution on bytes. There is one group, whose columns are the channels. A panel is [taps][RL_PANEL]. */
#include "kernels/quantized/finish.h"

typedef struct {
    rl_int8_layer layer;
} rl_int8_depthwise_args;

RL_FUNCTION void rl_depthwise_strip(rl_int8_strip *s) {
    for (size_t j = 0; j < (size_t)s->columns; j += RL_LANES) {
        const int8_t *b = s->b + j / RL_PANEL * s->panel_step + j % RL_PANEL;
        rl_words sums[RL_DOT_ROWS];
        RL_UNROLL for (int i = 0; i < RL_DOT_ROWS; i++)
            sums[i] = (rl_words)rl_load_ints(s->so_far + i * s->so_far_step + j);
        for (rl_size tap = 0; tap < s->taps; tap++) {
            rl_ints w = rl_load_int8(b + tap * RL_PANEL);
            RL_UNROLL for (int i = 0; i < RL_DOT_ROWS; i++) {
                sums[i] += (rl_words)rl_multiply(rl_load_qvalues((const uint8_t *)s->a[tap * RL_DOT_ROWS + i] + j), w);
            }
        }
        RL_UNROLL for (int i = 0; i < RL_DOT_ROWS; i++) rl_store_ints(s->sums[i] + j, (rl_ints)sums[i]);
    }
}

RL_FUNCTION int rl_int8_depthwise(const rl_int8_depthwise_args *a, rl_size begin, rl_size end) {
    rl_int8_strip s;
    int status = RL_OK;
    for (rl_size unit = begin; unit < end && !status; unit++) {
        rl_find_unit(&s, &a->layer, unit, RL_PANEL);
        s.x += s.column;
        status = rl_walk_unit(&a->layer, &s, rl_depthwise_strip, rl_finish_strip);
    }
    return status;
}
