/* The usual depthwise layer, on bytes: its nine weights stay in registers while the window slides.
   The results are those of rl_finish_strip. */
#include "kernels/quantized/byte_columns.h"
#include "kernels/quantized/depthwise.h"

/* Sums are made for so many pixels, in so many runs, and then finished. In one loop, the long chain from a load to its
   store would fill the processor's queues. */
#define RL_SLID_PIXELS 64
#define RL_SLID_RUNS 16

/* What one vector of channels needs at every pixel. */
typedef struct {
    rl_byte_column weights[3];
    rl_ints padding;
    rl_vec start;
} rl_byte_filter;

/* The three input rows under `count` outputs of a row, from the column `x` on. One in the padding stays there. */
typedef struct {
    uintptr_t rows[3], steps[3];
    rl_size x, count;
} rl_byte_run;

RL_INLINE int rl_fits_in_registers(const rl_int8_layer *a, const rl_int8_strip *s) {
    const rl_window *w = &a->window;
    int is_plain = !a->epilogue.residual && !a->quantized_residual && !a->epilogue.bias;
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
    rl_ints pixels[3] = {f->padding, f->padding, f->padding};
    if (__builtin_expect(rl_inside(r->x++, width), 1)) {
        RL_UNROLL for (int i = 0; i < 3; i++) pixels[i] = rl_load_qvalues((const uint8_t *)r->rows[i]);
    }
    RL_UNROLL for (int i = 0; i < 3; i++) r->rows[i] += r->steps[i];
    const rl_byte_column x = rl_as_byte_column(pixels);
    if (as_right) *as_right = rl_add_byte_column(*as_right, &x, f->weights + 2);
    if (as_middle) *as_middle = rl_add_byte_column(*as_middle, &x, f->weights + 1);
    if (as_left) *as_left = rl_add_byte_column(*as_left, &x, f->weights);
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

/* These two take the sums of `count` pixels to their places from `at` on. */
RL_INLINE void rl_only_scale_pixels(const rl_int8_layer *a, const rl_vec *sums, rl_ints offset, rl_vec scale,
                                    rl_size at, rl_size count) {
    const rl_size step = a->y_step, zero = a->result.y_zero;
    rl_vec high = rl_splat(rl_real_value(a->epilogue.high));
    high = rl_clamp(high, rl_splat((float)-zero), rl_splat((float)(255 - zero)));
    uint8_t *y = a->result.qvalues + at;
    for (rl_size i = 0; i < count; i += RL_PACKED_VECTORS) {
        rl_vec steps[RL_PACKED_VECTORS];
        RL_UNROLL for (int v = 0; v < RL_PACKED_VECTORS; v++)
            steps[v] = rl_min(high, rl_whole_byte_sums(sums[i + v], offset) * scale);
        rl_pack_rows(y + i * step, step, count - i, steps, zero);
    }
}

RL_INLINE int rl_finish_pixels(const rl_int8_layer *a, rl_vec *sums, rl_ints offset, rl_vec scale, rl_size at,
                               rl_size count) {
    const rl_epilogue *e = &a->epilogue;
    const rl_size step = a->y_step;
    rl_vec low = rl_splat(rl_real_value(e->low)), high = rl_splat(rl_real_value(e->high));
    for (rl_size i = 0; i < count; i++) sums[i] = rl_clamp(rl_whole_byte_sums(sums[i], offset) * scale, low, high);
    rl_activate(e, (float *)sums, 1, count * RL_LANES, 0);
    float *y = a->result.y;
    for (rl_size i = 0; y && i < count; i++) rl_store(y + at + i * step, sums[i]);
    if (y) return RL_OK;
    rl_vec inverse = rl_splat(rl_real_value(a->result.inverse_scale));
    return rl_status_of(rl_encode_column(a, (const float *)sums, RL_LANES, inverse, at, count));
}

/* The vector of channels from `column` on, in runs that start at `row`. A tap's weights are RL_COLUMN_BLOCK after the
   last one's. */
RL_INLINE int rl_slide_channels(const rl_int8_layer *a, const rl_int8_unit *u, const int8_t *weights, rl_size column,
                                rl_size row, const rl_byte_run *runs, const rl_byte_run *end) {
    const rl_ints offset = rl_load_ints(u->start + column);
    const rl_size width = a->window.width;
    rl_byte_filter f;
    RL_UNROLL for (int across = 0; across < 3; across++) {
        const int8_t *taps = weights + across * RL_COLUMN_BLOCK + column;
        rl_ints w[3];
        RL_UNROLL for (int i = 0; i < 3; i++) w[i] = rl_load_int8(taps + 3 * i * RL_COLUMN_BLOCK);
        f.weights[across] = rl_as_filter_column(w);
    }
    f.start = rl_first_byte_sums(offset), f.padding = rl_load_qvalues(a->padding);
    rl_vec sums[RL_SLID_PIXELS + RL_PACKED_VECTORS];
    rl_size count = 0;
    for (; runs < end; count += runs++->count) {
        if (a->window.stride_x == 1) rl_slide_byte_filter(sums + count, runs, column, width, &f, 1);
        else rl_slide_byte_filter(sums + count, runs, column, width, &f, 2);
    }
    RL_UNROLL for (int spare = 0; spare < RL_PACKED_VECTORS - 1; spare++) sums[count + spare] = rl_splat(0);
    const rl_vec scale = rl_load(a->scales + u->strip.parameters + column);
    const rl_size at = row * a->y_step + u->group * a->columns + u->column + column;
    if (!rl_goes_straight_to_bytes(a) || !rl_only_scales(a, &u->strip))
        return rl_finish_pixels(a, sums, offset, scale, at, count);
    rl_only_scale_pixels(a, sums, offset, scale, at, count);
    return RL_OK;
}

/* The last vector steps back, and may then lie in two panels. So the weights are put side by side first. */
RL_FUNCTION int rl_slide_in_registers(const rl_int8_layer *a, const rl_int8_unit *u) {
    const rl_size columns = u->strip.columns;
    int8_t weights[9 * RL_COLUMN_BLOCK];
    for (rl_size column = 0; column < columns; column += RL_PANEL) {
        const int8_t *panel = rl_taps_of(u, u->weights, (size_t)column);
        for (int tap = 0; tap < 9; tap++)
            __builtin_memcpy(weights + tap * RL_COLUMN_BLOCK + column, panel + tap * RL_PANEL, RL_PANEL);
    }
    int status = RL_OK;
    rl_pixel pixel;
    rl_find_pixel(&pixel, &a->window, u->strip.row);
    for (rl_size row = u->strip.row, count; row < u->end_row; row += count) {
        rl_byte_run runs[RL_SLID_RUNS], *end = runs;
        const rl_size most = rl_least(RL_SLID_PIXELS, u->end_row - row);
        for (count = 0; count < most && end < runs + RL_SLID_RUNS; count += end++->count)
            rl_find_byte_run(end, a, u->x, &pixel, most - count);
        for (rl_size column = 0; column < columns; column += RL_LANES)
            status |= rl_slide_channels(a, u, weights, rl_least(column, columns - RL_LANES), row, runs, end);
    }
    return status;
}
