/* The usual depthwise layer, from bytes to bytes: its nine weights stay in registers while the window slides.
   The sums are exact floats, as in sliding.h, and the results are those of rl_finish_in_registers. */
#include "kernels/quantized/depthwise.h"

/* Sums are made for so many pixels, in so many runs, and then finished. In one loop, the long chain from a load to its
   store would fill the processor's queues. */
#define RL_SLID_PIXELS 64
#define RL_SLID_RUNS 16

/* What one vector of channels needs at every pixel. */
typedef struct {
    rl_vec weights[9], start, padding;
} rl_byte_filter;

/* The three input rows under `count` outputs of a row, from the column `x` on. One in the padding stays there. */
typedef struct {
    uintptr_t rows[3], steps[3];
    rl_size x, count;
} rl_byte_run;

RL_INLINE int rl_fits_in_registers(const rl_int8_layer *a, const rl_int8_strip *s) {
    const rl_window *w = &a->window;
    int is_plain = rl_goes_straight_to_bytes(a) && !a->quantized_residual && !a->epilogue.bias;
    int is_usual = w->taps_y == 3 && w->taps_x == 3 && w->stride_x <= 2;
    return RL_LINKS(RL_BYTES_3X3_TILE) && is_plain && is_usual && s->columns >= RL_LANES;
}

/* It takes at most `most` pixels, and moves `pixel` past them. */
RL_INLINE void rl_find_byte_run(rl_byte_run *r, const rl_int8_layer *a, const uint8_t *x, rl_pixel *pixel,
                                rl_size most) {
    const rl_window *w = &a->window;
    r->x = pixel->x * w->stride_x - w->pad_left, r->count = rl_least(most, w->out_width - pixel->x);
    for (int i = 0; i < 3; i++) {
        rl_size y = pixel->y * w->stride_y - w->pad_top + i * w->dilation_y;
        rl_size at = pixel->image * w->image_step + y * w->row_step + r->x * w->pixel_step;
        r->rows[i] = rl_inside(y, w->height) ? (uintptr_t)x + (uintptr_t)at : (uintptr_t)a->padding;
        r->steps[i] = rl_inside(y, w->height) ? (uintptr_t)w->pixel_step : 0;
    }
    if ((pixel->x += r->count) < w->out_width) return;
    pixel->x = 0;
    if (++pixel->y == w->out_height) pixel->y = 0, pixel->image++;
}

/* Adds a column of the run to each of up to three sums, with the taps that it has in their windows, and moves on. */
RL_INLINE void rl_take_bytes(rl_byte_run *r, rl_size width, const rl_byte_filter *f, rl_vec *as_left, rl_vec *as_middle,
                             rl_vec *as_right) {
    rl_vec x[3] = {f->padding, f->padding, f->padding};
    if (__builtin_expect(rl_inside(r->x++, width), 1)) {
        RL_UNROLL for (int i = 0; i < 3; i++) x[i] = rl_as_floats(rl_load_qvalues((const uint8_t *)r->rows[i]));
    }
    RL_UNROLL for (int i = 0; i < 3; i++) {
        r->rows[i] += r->steps[i];
        if (as_right) *as_right = rl_fma(x[i], f->weights[3 * i + 2], *as_right);
        if (as_middle) *as_middle = rl_fma(x[i], f->weights[3 * i + 1], *as_middle);
        if (as_left) *as_left = rl_fma(x[i], f->weights[3 * i], *as_left);
    }
}

RL_INLINE void rl_slide_byte_filter(rl_vec *sums, const rl_byte_run *run, rl_size column, rl_size width,
                                    const rl_byte_filter *f, int stride) {
    rl_byte_run r;
    RL_UNROLL for (int i = 0; i < 3; i++) r.rows[i] = run->rows[i] + (uintptr_t)column, r.steps[i] = run->steps[i];
    r.x = run->x;
    rl_vec sum = f->start, next = sum;
    rl_take_bytes(&r, width, f, &sum, NULL, NULL);
    if (stride == 1) rl_take_bytes(&r, width, f, &next, &sum, NULL);
    for (rl_vec *end = sums + run->count; sums < end; sums++) {
        rl_vec later = f->start;
        if (stride == 2) rl_take_bytes(&r, width, f, NULL, &sum, NULL);
        rl_take_bytes(&r, width, f, &later, stride == 1 ? &next : NULL, &sum);
        *sums = sum, sum = stride == 1 ? next : later, next = later;
    }
}

/* `count` pixels from `row` on. Their sums still lack `offset`. */
RL_INLINE void rl_finish_slid_pixels(const rl_int8_layer *a, const rl_int8_unit *u, const rl_vec *sums, rl_vec offset,
                                     rl_size row, rl_size count, rl_size column, int has_more) {
    const rl_size step = a->y_step, zero = a->result.y_zero;
    rl_vec scale = rl_load(a->scales + u->strip.parameters + column), inverse = rl_inverse_scales(a, &u->strip, column);
    rl_vec first = rl_splat((float)-zero), last = rl_splat((float)(255 - zero));
    rl_vec low = rl_clamp(rl_real_value(a->epilogue.low) * inverse, first, last);
    rl_vec high = rl_clamp(rl_real_value(a->epilogue.high) * inverse, first, last);
    uint8_t *y = a->result.qvalues + (row * step + u->group * a->columns + u->column + column);
    for (rl_size i = 0; i < count; i += RL_PACKED_VECTORS) {
        rl_vec steps[RL_PACKED_VECTORS];
        RL_UNROLL for (int v = 0; v < RL_PACKED_VECTORS; v++) {
            rl_vec value = (sums[i + v] + offset) * scale;
            steps[v] = rl_min(high, has_more ? rl_max(low, value * inverse) : value);
        }
        rl_pack_rows(y + i * step, step, count - i, steps, zero);
    }
}

/* The vector of channels from `column` on, in runs that start at `row`. A tap's weights are RL_COLUMN_BLOCK after the
   last one's. The offset is split in two, so that each part is an exact float. */
RL_INLINE void rl_slide_channels(const rl_int8_layer *a, const rl_int8_unit *u, const int8_t *weights, rl_size column,
                                 rl_size row, const rl_byte_run *runs, const rl_byte_run *end) {
    const rl_ints offset = rl_load_ints(u->start + column);
    const rl_size width = a->window.width;
    rl_byte_filter f;
    RL_UNROLL for (int tap = 0; tap < 9; tap++)
        f.weights[tap] = rl_as_floats(rl_load_int8(weights + tap * RL_COLUMN_BLOCK + column));
    f.start = rl_as_floats(offset & 255), f.padding = rl_as_floats(rl_load_qvalues(a->padding));
    rl_vec sums[RL_SLID_PIXELS + RL_PACKED_VECTORS], rest = rl_as_floats(offset & ~255);
    rl_size count = 0;
    for (; runs < end; count += runs++->count) {
        if (a->window.stride_x == 1) rl_slide_byte_filter(sums + count, runs, column, width, &f, 1);
        else rl_slide_byte_filter(sums + count, runs, column, width, &f, 2);
    }
    RL_UNROLL for (int spare = 1; spare < RL_PACKED_VECTORS; spare++) sums[count + spare - 1] = rest;
    if (rl_only_scales(a, &u->strip)) rl_finish_slid_pixels(a, u, sums, rest, row, count, column, 0);
    else rl_finish_slid_pixels(a, u, sums, rest, row, count, column, 1);
}

/* The last vector steps back, and may then lie in two panels. So the weights are put side by side first. */
RL_FUNCTION void rl_slide_in_registers(const rl_int8_layer *a, const rl_int8_unit *u) {
    const rl_size columns = u->strip.columns;
    int8_t weights[9 * RL_COLUMN_BLOCK];
    for (rl_size column = 0; column < columns; column += RL_PANEL) {
        const int8_t *panel = rl_taps_of(u, u->weights, (size_t)column);
        for (int tap = 0; tap < 9; tap++)
            __builtin_memcpy(weights + tap * RL_COLUMN_BLOCK + column, panel + tap * RL_PANEL, RL_PANEL);
    }
    rl_pixel pixel;
    rl_find_pixel(&pixel, &a->window, u->strip.row);
    for (rl_size row = u->strip.row, count; row < u->end_row; row += count) {
        rl_byte_run runs[RL_SLID_RUNS], *end = runs;
        const rl_size most = rl_least(RL_SLID_PIXELS, u->end_row - row);
        for (count = 0; count < most && end < runs + RL_SLID_RUNS; count += end++->count)
            rl_find_byte_run(end, a, u->x, &pixel, most - count);
        for (rl_size column = 0; column < columns; column += RL_LANES)
            rl_slide_channels(a, u, weights, rl_least(column, columns - RL_LANES), row, runs, end);
    }
}
