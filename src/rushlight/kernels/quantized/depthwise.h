/* Depthwise convolution on bytes. There is one group, whose columns are the channels. A panel is [taps][RL_PANEL]. */
#include "kernels/quantized/arm/depthwise.h"
#include "kernels/quantized/finish.h"

typedef struct {
    rl_int8_layer layer;
} rl_int8_depthwise_args;

#if !defined(RL_DEPTHWISE_ROWS)
RL_FUNCTION void rl_depthwise_rows(rl_int8_unit *u) {
    for (size_t j = 0; j < (size_t)u->strip.columns; j += RL_LANES) {
        const int8_t *b = rl_taps_of(u, u->b, j);
        rl_words sums[RL_DOT_ROWS];
        RL_UNROLL for (int i = 0; i < RL_DOT_ROWS; i++)
            sums[i] = (rl_words)rl_load_ints(u->so_far + i * u->so_far_step + j);
        for (rl_size tap = 0; tap < u->taps; tap++) {
            rl_ints w = rl_load_int8(b + tap * RL_PANEL);
            RL_UNROLL for (int i = 0; i < RL_DOT_ROWS; i++) {
                sums[i] += (rl_words)rl_multiply(rl_load_qvalues((const uint8_t *)u->a[tap * RL_DOT_ROWS + i] + j), w);
            }
        }
        RL_UNROLL for (int i = 0; i < RL_DOT_ROWS; i++)
            rl_store_ints(u->sums + i * RL_COLUMN_BLOCK + j, (rl_ints)sums[i]);
    }
}
#endif

RL_FUNCTION int rl_int8_depthwise(const rl_int8_depthwise_args *a, rl_size begin, rl_size end) {
    rl_int8_unit u;
    int status = RL_OK;
    for (rl_size unit = begin; unit < end && !status; unit++) {
        rl_find_unit(&u, &a->layer, unit, RL_PANEL);
        u.x += u.column;
        status = rl_walk_unit(&a->layer, &u, rl_depthwise_rows, rl_finisher_of(&a->layer, NULL));
    }
    return status;
}
