/* Convolution in groups of 4, 8 or 16 channels, with as many outputs as inputs, and several groups in a vector.

   Lane c multiplies input c, and its `turn`-th sum belongs to output c ^ turn. So the loop over the taps moves nothing
   between lanes, and the sums change places once, at the end. A unit of work is RL_GROUPED_BLOCK output pixels. */
#include "kernels/common/epilogue.h"
#include "kernels/common/taps.h"

#define RL_GROUPED_BLOCK 12 /* Model files count their work in these. */
#define RL_GROUPED_PIXELS (RL_REGISTERS >= 32 ? 6 : 3)
#define RL_GROUPED_RUN 4 /* units that are computed together, so that weights are fetched less often */

/* y is dense with channels last. weights is [turn][tap][weights_step]. There are at most RL_MOST_TAPS taps. */
typedef struct {
    const float *x, *weights, *zeros; /* `channels` zeros, read in place of padding */
    float *y;
    rl_size channels, group, weights_step, rows;
    rl_window window;
    rl_epilogue epilogue;
} rl_f32_grouped_args;

/* Adds four turns, from `turn` on, to the totals of the outputs from `channel` on. */
RL_INLINE void rl_four_turns(rl_vec *totals, const rl_f32_grouped_args *a, const void *const *pixels, rl_size taps,
                             rl_size channel, rl_size turn) {
    rl_size input = channel ^ (turn & -RL_LANES), step = a->weights_step;
    const float *weights = a->weights + turn * taps * step;
    rl_vec sums[RL_GROUPED_PIXELS][4];
    RL_UNROLL for (int i = 0; i < 4 * RL_GROUPED_PIXELS; i++) sums[i / 4][i % 4] = rl_splat(0);
    for (rl_size tap = 0; tap < taps; tap++, pixels += RL_GROUPED_PIXELS) {
        RL_UNROLL for (int j = 0; j < 4; j++) {
            rl_size own = input ^ (j & -RL_LANES); /* The four turns share their inputs, unless there is one lane. */
            rl_vec weight = rl_load(weights + (j * taps + tap) * step + own);
            RL_UNROLL for (int i = 0; i < RL_GROUPED_PIXELS; i++)
                sums[i][j] = rl_fma(rl_load((const float *)pixels[i] + own), weight, sums[i][j]);
        }
    }
    RL_UNROLL for (int i = 0; i < RL_GROUPED_PIXELS; i++) {
        rl_vec far = sums[i][2] + rl_swap_lanes(sums[i][3], 1 % RL_LANES);
        rl_vec sum = sums[i][0] + rl_swap_lanes(sums[i][1], 1 % RL_LANES) + rl_swap_lanes(far, 2 % RL_LANES);
        if (turn & 4 % RL_LANES) sum = rl_swap_lanes(sum, 4 % RL_LANES);
        if (turn & 8 % RL_LANES) sum = rl_swap_lanes(sum, 8 % RL_LANES);
        totals[i] += sum;
    }
}

RL_FUNCTION void rl_f32_grouped(const rl_f32_grouped_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(a->channels >= RL_LANES && a->channels % a->group == 0 && 16 % a->group == 0);
    RL_ASSERT(a->group >= 4 && a->window.taps_y * a->window.taps_x <= RL_MOST_TAPS);
    const rl_window *w = &a->window;
    const rl_epilogue *e = &a->epilogue;
    const rl_size most = RL_GROUPED_RUN * RL_GROUPED_BLOCK, last = rl_least(end * RL_GROUPED_BLOCK, a->rows);
    rl_size channels = a->channels, taps = w->taps_y * w->taps_x;
    rl_vec low = rl_splat(rl_real_value(e->low)), high = rl_splat(rl_real_value(e->high));
    const void *pixels[RL_GROUPED_RUN * RL_GROUPED_BLOCK * RL_MOST_TAPS];
    rl_taps located;
    rl_pixel pixel;
    rl_locate_taps(&located, w, 0, taps);
    rl_find_pixel(&pixel, w, begin * RL_GROUPED_BLOCK);
    for (rl_size first = begin * RL_GROUPED_BLOCK; first < last; first += most) {
        rl_size rows = rl_least(last - first, most);
        for (rl_size row = 0; row < rows; row += RL_GROUPED_PIXELS) {
            rl_point_at_windows(pixels + row * taps, RL_GROUPED_PIXELS, rl_least(rows - row, RL_GROUPED_PIXELS), w,
                                &located, a->x, sizeof *a->x, a->zeros, &pixel);
        }
        for (rl_size c = 0; c < channels; c += RL_LANES) {
            c = rl_least(c, channels - RL_LANES); /* The last vector steps back, by whole groups. */
            for (rl_size row = 0; row < rows; row += RL_GROUPED_PIXELS) {
                rl_vec totals[RL_GROUPED_PIXELS], bias = e->bias ? rl_load(e->bias + c) : rl_splat(0);
                RL_UNROLL for (int i = 0; i < RL_GROUPED_PIXELS; i++) totals[i] = bias;
                for (rl_size turn = 0; turn < a->group; turn += 4)
                    rl_four_turns(totals, a, pixels + row * taps, taps, c, turn);
                for (rl_size i = 0; i < rl_least(rows - row, RL_GROUPED_PIXELS); i++) {
                    rl_size at = (first + row + i) * channels + c;
                    rl_vec sum = e->residual ? totals[i] + rl_load(e->residual + at) : totals[i];
                    rl_store(a->y + at, rl_clamp(sum, low, high));
                }
            }
        }
        rl_activate(e, a->y + first * channels, 1, rows * channels, 0);
    }
}
