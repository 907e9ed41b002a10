/* Linear layers and convolutions on inputs whose scale and zero point were settled at build time. `offsets` takes from
   each column what that zero point adds, and may hold the bias. */
#include "kernels/quantized/finish.h"
#include "kernels/quantized/tile.h"

/* Gives back what RL_DOT_BIAS takes from each column. */
RL_INLINE void rl_undo_dot_bias(rl_int8_unit *u, int32_t *start) {
    const rl_ints zero_qvalues = {0};
    for (rl_size j = 0; j < rl_blocks(u->strip.columns, RL_PANEL) * RL_PANEL; j += RL_LANES) {
        const int8_t *b = u->weights + j / RL_PANEL * u->panel_step + j % RL_PANEL * 4;
        rl_ints taken = {0};
        for (rl_size k = 0; k < u->panel_step; k += RL_QUAD_BYTES) {
            rl_ints w = rl_load_ints(b + k);
            taken = rl_add_quads(taken, &zero_qvalues, &w, 1, RL_ALONE);
        }
        rl_store_ints(start + j, (rl_ints)((rl_words)rl_load_ints(u->start + j) - (rl_words)taken));
    }
    u->start = start;
}

RL_FUNCTION int rl_static_product(const rl_int8_layer *a, rl_row_summer *sum, const float *inverse_scales,
                                  rl_size begin, rl_size end) {
    rl_int8_unit u;
    int32_t start[RL_COLUMN_BLOCK];
    int status = RL_OK;
    for (rl_size unit = begin; unit < end && !status; unit++) {
        rl_find_dot_unit(&u, a, unit);
        u.strip.inverse_scales = inverse_scales;
        if (RL_DOT_BIAS) rl_undo_dot_bias(&u, start);
        status = rl_walk_unit(a, &u, sum, rl_finish_strip);
    }
    return status;
}

typedef struct {
    rl_int8_layer layer;
} rl_int8_product_args;

RL_FUNCTION int rl_int8_product(const rl_int8_product_args *a, rl_size begin, rl_size end) {
    return rl_static_product(&a->layer, rl_dot_in_fours, NULL, begin, end);
}

/* Each channel of the result has its own scale, as a depthwise layer wants. They are filled out as `scales` are. */
typedef struct {
    rl_int8_layer layer;
    const float *inverse_scales;
} rl_int8_product_by_channel_args;

RL_FUNCTION int rl_int8_product_by_channel(const rl_int8_product_by_channel_args *a, rl_size begin, rl_size end) {
    return rl_static_product(&a->layer, rl_dot_in_fours, a->inverse_scales, begin, end);
}

/* For weights with no headroom. */
typedef struct {
    rl_int8_layer layer;
} rl_int8_full_product_args;

RL_FUNCTION int rl_int8_full_product(const rl_int8_full_product_args *a, rl_size begin, rl_size end) {
    return rl_static_product(&a->layer, rl_dot_alone, NULL, begin, end);
}
