/* Depthwise convolution on bytes, in which each pixel that is loaded serves several taps. Its arguments and its units
   of work are those of rl_int8_depthwise, and there is no dilation along the row.

   It multiplies in floats, which is exact while the sums stay below 2^24, and the quickest way but on Arm. */
#include "kernels/quantized/arm/stacked.h"
#include "kernels/quantized/sliding_3x3.h"

#define RL_MOST_EXACT_TAPS 512
#define RL_BYTE_PIXELS 7
#define RL_BYTE_TAPS 3
enum { RL_SLID_ROWS = RL_BYTE_PIXELS < RL_STRIP_ROWS ? RL_BYTE_PIXELS : RL_STRIP_ROWS };

typedef struct {
    rl_int8_layer layer;
} rl_int8_sliding_args;

#if defined(RL_NEON) || RL_COMPACT
RL_FUNCTION int rl_int8_sliding(const rl_int8_sliding_args *a, rl_size begin, rl_size end) {
#if defined(RL_DOTPROD)
    if (rl_can_stack(&a->layer.window)) return rl_stacked_depthwise(&a->layer, begin, end);
#endif
    return rl_int8_depthwise((const void *)a, begin, end);
}
#else
/* So many `taps` that lie a stride apart, as the outputs do. `pixels` points at the inputs under them. */
RL_INLINE void rl_slide_bytes(rl_vec *sums, const uint8_t *const *pixels, rl_size channel, const int8_t *weights,
                              rl_size weights_step, int taps) {
    rl_vec held[RL_BYTE_TAPS];
    RL_UNROLL for (int tap = 0; tap < taps; tap++) held[tap] = rl_as_floats(rl_load_int8(weights + tap * weights_step));
    RL_UNROLL for (int i = 0; i < RL_BYTE_PIXELS + taps - 1; i++) {
        rl_vec x = rl_as_floats(rl_load_qvalues(pixels[i] + channel));
        RL_UNROLL for (int tap = 0; tap < taps; tap++) {
            if (i >= tap && i - tap < RL_BYTE_PIXELS) sums[i - tap] = rl_fma(x, held[tap], sums[i - tap]);
        }
    }
}

/* Up to RL_BYTE_TAPS taps of one row of the window. */
typedef struct {
    const uint8_t *pixels[RL_BYTE_PIXELS + RL_BYTE_TAPS - 1];
    rl_size taps, weights_at;
} rl_tap_run;

RL_FUNCTION void rl_add_tap_runs(rl_int8_unit *u, const rl_tap_run *runs, rl_size count, rl_size weights_step) {
    for (size_t j = 0; j < (size_t)u->strip.columns; j += RL_LANES) {
        const int8_t *b = rl_taps_of(u, u->weights, j);
        rl_vec sums[RL_BYTE_PIXELS];
        RL_UNROLL for (int i = 0; i < RL_BYTE_PIXELS; i++) sums[i] = rl_splat(0);
        for (const rl_tap_run *r = runs; r < runs + count; r++) {
            if (r->taps == 3) rl_slide_bytes(sums, r->pixels, j, b + r->weights_at, weights_step, 3);
            else if (r->taps == 2) rl_slide_bytes(sums, r->pixels, j, b + r->weights_at, weights_step, 2);
            else rl_slide_bytes(sums, r->pixels, j, b + r->weights_at, weights_step, 1);
        }
        const int32_t *so_far = u->so_far + j;
        rl_size step = u->so_far_step;
        RL_UNROLL for (int i = 0; i < RL_SLID_ROWS; i++) {
            rl_words whole = (rl_words)__builtin_convertvector(sums[i], rl_ints);
            rl_store_ints(u->strip.sums[i] + j, (rl_ints)(whole + (rl_words)rl_load_ints(so_far + i * step)));
        }
    }
    u->so_far = u->strip.sums[0], u->so_far_step = RL_COLUMN_BLOCK;
}

/* The sums of RL_BYTE_PIXELS outputs from `first` on, along its row. */
RL_INLINE void rl_slide_over_bytes(const rl_int8_layer *a, rl_int8_unit *u, const rl_pixel *first) {
    enum { MOST_RUNS = 10, REACH = RL_BYTE_PIXELS + RL_BYTE_TAPS - 1 };
    const rl_window *w = &a->window;
    rl_tap_run runs[MOST_RUNS];
    rl_size count = 0, stride = w->stride_x, top = first->y * w->stride_y - w->pad_top, apart = stride * w->pixel_step;
    u->so_far = u->start, u->so_far_step = 0;
    for (rl_size phase = 0; phase < rl_least(stride, w->taps_x); phase++) {
        for (rl_size tap = phase; tap < w->taps_x; tap += RL_BYTE_TAPS * stride) {
            rl_size rest = w->taps_x - tap, left = first->x * stride - w->pad_left + tap;
            int is_clear = left >= 0 && left + (REACH - 1) * stride < w->width;
            for (rl_size row = 0, y = top; row < w->taps_y; row++, y += w->dilation_y) {
                if (count == MOST_RUNS) rl_add_tap_runs(u, runs, count, stride * RL_PANEL), count = 0;
                rl_tap_run *r = runs + count++;
                r->taps = 1 + (rest > stride) + (rest > 2 * stride), r->weights_at = (row * w->taps_x + tap) * RL_PANEL;
                rl_size at = first->image * w->image_step + y * w->row_step + left * w->pixel_step;
                rl_size width = rl_inside(y, w->height) ? w->width : 0;
                if (is_clear && width) {
                    RL_UNROLL for (int i = 0; i < REACH; i++) r->pixels[i] = u->x + (at + i * apart);
                } else {
                    for (int i = 0; i < REACH; i++)
                        r->pixels[i] = rl_inside(left + i * stride, width) ? u->x + (at + i * apart) : a->padding;
                }
            }
        }
    }
    rl_add_tap_runs(u, runs, count, stride * RL_PANEL);
}

RL_FUNCTION int rl_int8_sliding(const rl_int8_sliding_args *args, rl_size begin, rl_size end) {
    const rl_int8_layer *a = &args->layer;
    const rl_window *w = &a->window;
    RL_ASSERT(w->taps_y > 0 && w->dilation_x == 1 && rl_count_taps(w) <= RL_MOST_EXACT_TAPS);
    rl_int8_unit u;
    rl_int8_strip *s = &u.strip;
    int status = RL_OK;
    for (rl_size unit = begin; unit < end && !status; unit++) {
        rl_find_unit(&u, a, unit, RL_PANEL);
        u.x += u.column;
        if (rl_fits_in_registers(a, s)) {
            status = rl_slide_in_registers(a, &u);
            continue;
        }
        rl_pixel pixel;
        for (rl_find_pixel(&pixel, w, s->row); s->row < u.end_row && !status; s->row += s->rows) {
            s->rows = rl_least(u.end_row - s->row, w->out_width - pixel.x);
            s->rows = rl_least(s->rows, RL_SLID_ROWS);
            s->at = s->row * a->y_step + u.group * a->columns + u.column;
            rl_slide_over_bytes(a, &u, &pixel);
            status = rl_finish_strip(a, s);
            if ((pixel.x += s->rows) == w->out_width) rl_find_pixel(&pixel, w, s->row + s->rows);
        }
    }
    return status;
}
#endif
