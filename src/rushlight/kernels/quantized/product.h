/* Linear layers and convolutions on inputs whose scale and zero point were settled at build time. `offsets` holds the
   bias, less what that zero point adds to each column. */
#include "kernels/quantized/finish.h"
#include "kernels/quantized/tile.h"

typedef struct {
    rl_int8_layer layer;
} rl_int8_product_args;

/* Gives back what RL_DOT_BIAS takes from each column. */
RL_INLINE void rl_undo_dot_bias(rl_int8_strip *s, int32_t *start) {
    const rl_ints zero_qvalues = {0};
    for (rl_size j = 0; j < rl_blocks(s->columns, RL_PANEL) * RL_PANEL; j += RL_LANES) {
        const int8_t *b = s->weights + j / RL_PANEL * s->panel_step + j % RL_PANEL * 4;
        rl_ints taken = {0};
        for (rl_size k = 0; k < s->panel_step; k += RL_QUAD_BYTES) {
            rl_ints w = rl_load_ints(b + k);
            taken = rl_add_quads(taken, &zero_qvalues, &w, 1);
        }
        rl_store_ints(start + j, (rl_ints)((rl_words)rl_load_ints(s->start + j) - (rl_words)taken));
    }
    s->start = start;
}

RL_FUNCTION int rl_int8_product(const rl_int8_product_args *a, rl_size begin, rl_size end) {
    rl_int8_strip s;
    int32_t start[RL_COLUMN_BLOCK];
    int status = RL_OK;
    for (rl_size unit = begin; unit < end && !status; unit++) {
        rl_find_dot_unit(&s, &a->layer, unit);
        if (RL_DOT_BIAS) rl_undo_dot_bias(&s, start);
        status = rl_walk_unit(&a->layer, &s, rl_dot_strip, rl_finish_strip);
    }
    return status;
}
