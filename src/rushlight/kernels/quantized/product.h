/* Linear layers and convolutions on inputs whose scale and zero point were settled at build time. `offsets` takes from
   each column what that zero point adds, and may hold the bias. */
#include "kernels/quantized/finish.h"
#include "kernels/quantized/tile.h"

/* Gives back what RL_DOT_BIAS takes from each column, in `start`. */
RL_INLINE void rl_undo_dot_bias(const rl_int8_unit *u, int32_t *start) {
    const rl_ints zero_qvalues = {0};
    for (rl_size first = 0; first < u->strip.columns; first += RL_PANEL) {
        const int8_t *b = rl_quads_of(u, u->weights, first);
        rl_ints taken[RL_PANEL / RL_LANES] = {{0}};
        for (const int8_t *end = b + u->panel_step; b < end; b += RL_QUAD_BYTES) {
            RL_UNROLL for (int j = 0; j < RL_PANEL; j += RL_LANES) {
                rl_ints w = rl_load_ints(b + 4 * j);
                taken[j / RL_LANES] = rl_add_quads(taken[j / RL_LANES], &zero_qvalues, &w, 1, RL_ALONE);
            }
        }
        RL_UNROLL for (int j = 0; j < RL_PANEL; j += RL_LANES) {
            rl_words offsets = (rl_words)rl_load_ints(u->start + first + j);
            rl_store_ints(start + first + j, (rl_ints)(offsets - (rl_words)taken[j / RL_LANES]));
        }
    }
}

RL_FUNCTION int rl_static_product(const rl_int8_layer *a, rl_row_summer *sum, const float *inverse_scales,
                                  rl_size begin, rl_size end) {
    rl_int8_unit u;
    int32_t start[RL_COLUMN_BLOCK];
    int status = RL_OK;
    for (rl_size unit = begin, undone = -1; unit < end && !status; unit++) {
        rl_find_dot_unit(&u, a, unit);
        u.strip.inverse_scales = inverse_scales;
        if (RL_DOT_BIAS) {
            if (undone != u.strip.parameters) rl_undo_dot_bias(&u, start);
            undone = u.strip.parameters, u.start = start;
        }
        status = rl_walk_unit(a, &u, sum, rl_finisher_of(a, inverse_scales));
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
