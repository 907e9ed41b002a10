/* A planar convolution for groups of one or two outputs, whose loads no other output can share.
   Its window slides down instead, so that each load serves several rows. There is no dilation in that direction,
   and `band` is a multiple of RL_SLIDING_PIXELS. */
#include "kernels/common/sliding.h"
#include "kernels/planar/staging.h"

/* weights is [group][column][channel][taps_z][taps_y][taps_x]. */
typedef struct {
    rl_planar layer;
    const float *weights;
    rl_epilogue epilogue;
} rl_f32_planar_sliding_args;

/* So many `taps` that lie a stride apart, as the rows of outputs do. */
RL_INLINE void rl_slide_down(rl_vec *sums, const float *from, rl_size step, const float *weights, rl_size weights_step,
                             int taps) {
    rl_vec held[RL_SLIDING_TAPS];
    RL_UNROLL for (int tap = 0; tap < taps; tap++) held[tap] = rl_splat(weights[tap * weights_step]);
    RL_UNROLL for (int i = 0; i < RL_SLIDING_PIXELS + taps - 1; i++) {
        if (i) from += step;
        RL_KEEP_IN_REGISTER(from);
        rl_vec x = rl_load(from);
        RL_UNROLL for (int tap = 0; tap < taps; tap++) {
            if (i >= tap && i - tap < RL_SLIDING_PIXELS) sums[i - tap] = rl_fma(x, held[tap], sums[i - tap]);
        }
    }
}

/* One vector in each of the rows, whose inputs start at `from`. */
RL_FUNCTION void rl_sliding_tile(rl_vec *to, const float *from, rl_size step, const rl_stage *s, const rl_window *w,
                                 const float *weights, float bias) {
    const rl_size stride = w->stride_y, across = w->taps_x, area = w->taps_y * across;
    rl_vec sums[RL_SLIDING_PIXELS];
    RL_UNROLL for (int i = 0; i < RL_SLIDING_PIXELS; i++) sums[i] = rl_splat(bias);
    for (rl_size phase = 0; phase < rl_least(stride, w->taps_y); phase++) {
        for (rl_size tap = phase, taps; tap < w->taps_y; tap += taps * stride) {
            taps = rl_taps_together(w->taps_y - tap, stride);
            for (rl_size row = tap * across; row < s->depth; row += area) {
                for (rl_size k = row; k < row + across; k++) {
                    const float *x = from + s->offsets[k];
                    if (taps == 4) rl_slide_down(sums, x, step, weights + k, stride * across, 4);
                    else if (taps == 3) rl_slide_down(sums, x, step, weights + k, stride * across, 3);
                    else if (taps == 2) rl_slide_down(sums, x, step, weights + k, stride * across, 2);
                    else rl_slide_down(sums, x, step, weights + k, stride * across, 1);
                }
            }
        }
    }
    RL_UNROLL for (int i = 0; i < RL_SLIDING_PIXELS; i++) to[i] = sums[i];
}

/* Moves the sums of some rows, which lie `step` apart, to their places from `at` on. */
RL_INLINE void rl_finish_rows_of_plane(const rl_f32_planar_sliding_args *a, rl_vec *sums, rl_size rows, rl_size at,
                                       rl_size step, rl_size lanes) {
    const rl_epilogue *e = &a->epilogue;
    const float *residual = e->residual;
    float *y = a->layer.y + at;
    rl_vec low = rl_splat(rl_real_value(e->low)), high = rl_splat(rl_real_value(e->high));
    for (rl_size i = 0; i < rows; i++)
        sums[i] = rl_clamp(residual ? sums[i] + rl_load_part(residual + at + i * step, lanes) : sums[i], low, high);
    rl_activate(e, (float *)sums, 1, rows * RL_LANES, 0);
    for (rl_size i = 0; i < rows; i++) rl_store_part(y + i * step, sums[i], lanes);
}

RL_FUNCTION void rl_f32_planar_sliding(const rl_f32_planar_sliding_args *a, rl_size begin, rl_size end) {
    const rl_planar *layer = &a->layer;
    const rl_window *w = &layer->window;
    RL_ASSERT(w->dilation_y == 1 && w->taps_y > 1 && layer->band % RL_SLIDING_PIXELS == 0);
    rl_size plane = layer->planes.out_planes * w->out_height * w->out_width;
    rl_stage s;
    rl_start_stage(&s, layer, RL_SLIDING_PIXELS);
    for (rl_size unit = begin; unit < end; unit++) {
        rl_planar_unit u;
        rl_stage_unit(&u, &s, layer, unit);
        rl_size lanes = rl_least(u.width, RL_LANES);
        for (rl_size column = 0; column < layer->columns; column++) {
            rl_size own = u.group * layer->columns + column;
            float bias = a->epilogue.bias ? a->epilogue.bias[own] : 0;
            for (rl_size y = 0; y < u.height; y += RL_SLIDING_PIXELS) {
                for (rl_size x = 0; x < u.width; x += RL_LANES) {
                    rl_vec sums[RL_SLIDING_PIXELS];
                    x = rl_least(x, u.width - lanes);
                    rl_sliding_tile(sums, u.from + y * u.row_step + x, u.row_step, &s, w, a->weights + own * s.depth,
                                    bias);
                    rl_finish_rows_of_plane(a, sums, rl_least(u.height - y, RL_SLIDING_PIXELS),
                                            u.at + column * plane + y * w->out_width + x, w->out_width, lanes);
                }
            }
        }
    }
}
