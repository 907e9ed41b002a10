/* Any convolution, with pixels in the lanes of its vectors. So it wastes nothing on few channels or small groups. */
#include "kernels/planar/staging.h"

#define RL_PLANAR_COLUMNS (RL_REGISTERS >= 32 ? 8 : 6) /* of the largest tile */

/* weights is [group][column][channel][taps_z][taps_y][taps_x]. */
typedef struct {
    rl_planar layer;
    const float *weights;
    rl_epilogue epilogue;
} rl_f32_planar_convolution_args;

typedef rl_vec rl_planar_sums[RL_PLANAR_VECTORS];

/* The sums of so many `columns`, for as many of the block's vectors at a time as the registers hold. */
RL_INLINE void rl_planar_tile(rl_planar_sums *to, const rl_planar_block *b, const rl_stage *s, const float *weights,
                              const float *bias, int columns) {
    const int takes_all = (columns + 1) * RL_PLANAR_VECTORS < RL_REGISTERS || columns <= 2;
    const int width = takes_all ? RL_PLANAR_VECTORS : (columns + 1) * 3 + 1 < RL_REGISTERS ? 3 : 2;
    const rl_size depth = s->depth;
    const int32_t *offsets = s->offsets + depth; /* Taps count up to 0, which saves a register and a comparison. */
    const float *own[RL_PLANAR_COLUMNS];
    RL_UNROLL for (int i = 0; i < columns; i++) {
        own[i] = weights + (i + 1) * depth;
        RL_KEEP_IN_REGISTER(own[i]);
    }
    for (rl_size first = 0; first < b->count; first += width) {
        rl_vec sums[RL_PLANAR_COLUMNS][RL_PLANAR_VECTORS];
        RL_UNROLL for (int i = 0; i < columns; i++) {
            RL_UNROLL for (int j = 0; j < width; j++) sums[i][j] = rl_splat(bias ? bias[i] : 0);
        }
        for (rl_size k = -depth; k < 0; k++) {
            rl_vec x[RL_PLANAR_VECTORS];
            RL_UNROLL for (int j = 0; j < width; j++) x[j] = rl_load(b->from[first + j] + offsets[k]);
            RL_UNROLL for (int i = 0; i < columns; i++) {
                rl_vec weight = rl_splat(own[i][k]);
                RL_UNROLL for (int j = 0; j < width; j++) sums[i][j] = rl_fma(x[j], weight, sums[i][j]);
            }
        }
        RL_UNROLL for (int i = 0; i < columns; i++) {
            RL_UNROLL for (int j = 0; j < width; j++) to[i][first + j] = sums[i][j];
        }
    }
}

/* Returns how many of the columns that are `left` it took. */
RL_FUNCTION rl_size rl_planar_tiles(rl_planar_sums *to, const rl_planar_block *b, const rl_stage *s,
                                    const float *weights, const float *bias, rl_size left) {
    if (RL_LINKS(RL_PLANAR_TILE) && left >= RL_PLANAR_COLUMNS)
        return rl_planar_tile(to, b, s, weights, bias, RL_PLANAR_COLUMNS), RL_PLANAR_COLUMNS;
    if (RL_LINKS(RL_FOUR_PLANE_TILE) && left >= 4 && left != 5)
        return rl_planar_tile(to, b, s, weights, bias, 4), 4;
    if (RL_LINKS(RL_THREE_PLANE_TILE) && left >= 3) return rl_planar_tile(to, b, s, weights, bias, 3), 3;
    if (RL_LINKS(RL_TWO_PLANE_TILE) && left >= 2) return rl_planar_tile(to, b, s, weights, bias, 2), 2;
    return rl_planar_tile(to, b, s, weights, bias, 1), 1;
}

/* Moves the sums of some columns, which lie `step` apart, to their places from `at` on. */
RL_INLINE void rl_finish_planar(const rl_f32_planar_convolution_args *a, rl_planar_sums *sums, rl_size columns,
                                const rl_planar_block *b, rl_size at, rl_size step, rl_size lanes) {
    const rl_epilogue *e = &a->epilogue;
    const float *residual = e->residual;
    float *y = a->layer.y + at;
    rl_vec low = rl_splat(rl_real_value(e->low)), high = rl_splat(rl_real_value(e->high));
    int is_activated = RL_ACTIVATIONS && e->activation;
    for (rl_size j = 0; j < b->count && (residual || is_activated); j++) {
        for (rl_size i = 0, place = at + b->at[j]; i < columns; i++, place += step) {
            rl_vec sum = residual ? sums[i][j] + rl_load_part(residual + place, lanes) : sums[i][j];
            sums[i][j] = rl_clamp(sum, low, high);
        }
    }
    if (is_activated) {
        rl_activate(e, (float *)sums, columns, b->count * RL_LANES, RL_PLANAR_VECTORS * RL_LANES);
        low = rl_splat(-RL_INFINITY), high = rl_splat(RL_INFINITY);
    }
    for (rl_size i = 0, count = b->count; i < columns; i++, y += step) {
        int is_whole = count == RL_PLANAR_VECTORS && lanes == RL_LANES;
        RL_UNROLL for (int j = 0; j < RL_PLANAR_VECTORS; j++) {
            if (!is_whole) break;
            rl_store(y + b->at[j], rl_clamp(sums[i][j], low, high));
            /* The processor cannot follow so many planes by itself. */
            if (j * RL_LANES % RL_PLANAR_LINE == 0) rl_fetch(y + b->at[j], 2 * RL_PLANAR_VECTORS * RL_LANES);
        }
        for (rl_size j = 0; j < count && !is_whole; j++)
            rl_store_part(y + b->at[j], rl_clamp(sums[i][j], low, high), lanes);
    }
}

RL_FUNCTION void rl_f32_planar_convolution(const rl_f32_planar_convolution_args *a, rl_size begin, rl_size end) {
    const rl_planar *layer = &a->layer;
    const rl_window *w = &layer->window;
    rl_size step = layer->planes.out_planes * w->out_height * w->out_width;
    rl_planar_sums sums[RL_PLANAR_COLUMNS];
    rl_stage s;
    rl_start_stage(&s, layer, 1);
    for (rl_size unit = begin; unit < end; unit++) {
        rl_planar_unit u;
        rl_stage_unit(&u, &s, layer, unit);
        for (rl_size column = 0, taken = 1; column < layer->columns; column += taken) {
            rl_size own = u.group * layer->columns + column;
            const float *bias = a->epilogue.bias ? a->epilogue.bias + own : NULL;
            u.y = u.x = 0;
            for (rl_planar_block b; rl_next_block(&b, &u, w);) {
                taken = rl_planar_tiles(sums, &b, &s, a->weights + own * s.depth, bias, layer->columns - column);
                rl_finish_planar(a, sums, taken, &b, column * step, step, rl_least(u.width, RL_LANES));
            }
        }
    }
}
