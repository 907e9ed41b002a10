/* Depthwise layers on dot products. Four rows of the window are interleaved, so that each channel has a quad of them:
   a stack. A column of the input is stacked once, and serves every output whose window has it. */
#include "kernels/quantized/finish.h"

#if defined(RL_DOTPROD)
#define RL_STACKED_TAPS 16
#define RL_STACKED_INPUTS 40

/* Stacks go by column of the window or of the input, and within one from the top down. A column has `layers`. */
typedef struct {
    rl_size layers, count; /* of the window's stacks */
    int32_t start[RL_COLUMN_BLOCK];
    int8_t weights[RL_STACKED_TAPS][4 * RL_COLUMN_BLOCK], inputs[RL_STACKED_INPUTS][4 * RL_COLUMN_BLOCK];
} rl_stacks;

RL_INLINE int rl_can_stack(const rl_window *w) { return rl_blocks(w->taps_y, 4) * w->taps_x <= RL_STACKED_TAPS; }

RL_INLINE void rl_stack_weights(rl_stacks *s, const rl_int8_unit *u, const rl_window *w) {
    s->layers = rl_blocks(w->taps_y, 4), s->count = s->layers * w->taps_x;
    for (rl_size j = 0; j < u->strip.columns; j += 16) {
        int32x4_t taken[4] = {{0}};
        int8_t *to = s->weights[0] + 4 * j;
        for (rl_size x = 0; x < w->taps_x; x++) {
            for (rl_size y = 0; y < w->taps_y; y += 4, to += sizeof s->weights[0]) {
                int8x16x4_t rows;
                RL_UNROLL for (int i = 0; i < 4; i++) {
                    rl_size at = ((y + i) * w->taps_x + x) * RL_PANEL;
                    rows.val[i] = y + i < w->taps_y ? vld1q_s8(rl_taps_of(u, u->weights, j) + at) : vdupq_n_s8(0);
                }
                vst4q_s8(to, rows);
                RL_UNROLL for (int v = 0; v < 4; v++) {
                    if (RL_DOT_BIAS) taken[v] = RL_DOT(taken[v], vdupq_n_u8(0), vld1q_s8(to + 16 * v));
                }
            }
        }
        RL_UNROLL for (int v = 0; v < 4; v++)
            vst1q_s32(s->start + j + 4 * v, vsubq_s32(vld1q_s32(u->start + j + 4 * v), taken[v]));
    }
}

/* The columns under the strip's pixels, from `first` on along its row. */
RL_INLINE void rl_stack_inputs(rl_stacks *s, const rl_int8_layer *a, const rl_int8_unit *u, const rl_pixel *first) {
    const rl_window *w = &a->window;
    const rl_size left = first->x * w->stride_x - w->pad_left;
    const rl_size right = left + (u->strip.rows - 1) * w->stride_x + w->taps_x;
    const rl_size channels = u->strip.columns, layers = s->layers, step = w->pixel_step;
    const uint8_t *x = u->x, *padding = a->padding;
    for (rl_size layer = 0; layer < layers; layer++) {
        rl_size starts[4], widths[4];
        RL_UNROLL for (int i = 0; i < 4; i++) {
            rl_size y = first->y * w->stride_y - w->pad_top + (4 * layer + i) * w->dilation_y;
            starts[i] = first->image * w->image_step + y * w->row_step;
            widths[i] = 4 * layer + i < w->taps_y && rl_inside(y, w->height) ? w->width : 0;
        }
        for (rl_size column = left, place = layer; column < right; column++, place += layers) {
            const uint8_t *from[4];
            RL_UNROLL for (int i = 0; i < 4; i++)
                from[i] = rl_inside(column, widths[i]) ? x + (starts[i] + column * step) : padding;
            rl_size j = 0;
            do {
                int8x16x4_t rows;
                RL_UNROLL for (int i = 0; i < 4; i++) rows.val[i] = rl_biased(vld1q_u8(from[i] + j));
                vst4q_s8(s->inputs[place] + 4 * j, rows);
            } while ((j += 16) < channels);
        }
    }
}

/* With `is_three`, the window has three stacks, which stay in registers. */
RL_INLINE void rl_multiply_stacks(const rl_stacks *s, rl_int8_strip *strip, rl_size stride, int is_three) {
    const rl_size apart = sizeof s->inputs[0], step = stride * s->layers * apart;
    for (rl_size j = 0; j < strip->columns; j += 16) {
        int32x4_t start[4], sums[4];
        int8x16_t held[12];
        RL_UNROLL for (int v = 0; v < 4; v++) start[v] = vld1q_s32(s->start + j + 4 * v);
        RL_UNROLL for (int v = 0; v < 12 * is_three; v++) held[v] = vld1q_s8(s->weights[v / 4] + 4 * j + v % 4 * 16);
        const int8_t *x = s->inputs[0] + 4 * j, *w = s->weights[0] + 4 * j;
        for (rl_size i = 0, rows = strip->rows; i < rows; i++) {
            RL_UNROLL for (int v = 0; v < 4; v++) sums[v] = start[v];
            RL_UNROLL for (int v = 0; v < 12 * is_three; v++)
                sums[v % 4] = rl_dot(sums[v % 4], vld1q_s8(x + i * step + v / 4 * apart + v % 4 * 16), held[v]);
            for (rl_size at = 0; !is_three && at < s->count * apart; at += apart) {
                RL_UNROLL for (int v = 0; v < 4; v++)
                    sums[v] = rl_dot(sums[v], vld1q_s8(x + i * step + at + 16 * v), vld1q_s8(w + at + 16 * v));
            }
            RL_UNROLL for (int v = 0; v < 4; v++) vst1q_s32(strip->sums[i] + j + 4 * v, sums[v]);
        }
    }
}

RL_FUNCTION int rl_stacked_depthwise(const rl_int8_layer *a, rl_size begin, rl_size end) {
    const rl_window *w = &a->window;
    const rl_size held_columns = RL_STACKED_INPUTS / rl_blocks(w->taps_y, 4);
    const rl_size most = rl_least((held_columns - w->taps_x) / w->stride_x + 1, RL_STRIP_ROWS);
    rl_strip_finisher *finish = rl_finisher_of(a, NULL);
    rl_stacks stacks;
    rl_int8_unit u;
    rl_int8_strip *s = &u.strip;
    int status = RL_OK;
    for (rl_size unit = begin, stacked = -1; unit < end && !status; unit++) {
        rl_find_unit(&u, a, unit, RL_PANEL);
        u.x += u.column;
        if (stacked != s->parameters) rl_stack_weights(&stacks, &u, w);
        stacked = s->parameters;
        rl_pixel pixel;
        for (rl_find_pixel(&pixel, w, s->row); s->row < u.end_row && !status; s->row += s->rows) {
            s->rows = rl_least(rl_least(u.end_row - s->row, w->out_width - pixel.x), most);
            s->at = s->row * a->y_step + u.group * a->columns + u.column;
            rl_stack_inputs(&stacks, a, &u, &pixel);
            if (stacks.count == 3) rl_multiply_stacks(&stacks, s, w->stride_x, 1);
            else rl_multiply_stacks(&stacks, s, w->stride_x, 0);
            status = finish(a, s);
            if ((pixel.x += s->rows) == w->out_width) rl_find_pixel(&pixel, w, s->row + s->rows);
        }
    }
    return status;
}
#endif
