/* The usual depthwise layer, from bytes to bytes in registers: its nine weights stay there while the window slides.
   The sums are exact floats, as in sliding.h, and the results are those of rl_finish_in_registers. */
#include "kernels/quantized/depthwise.h"

/* What one vector of channels needs at every pixel. An offset is split in two, so that each part is an exact float. */
typedef struct {
    rl_vec weights[9], low_offset, high_offset, scale, inverse, low, high, padding;
} rl_byte_filter;

/* The three input rows under an output row, at the column `x`. One in the padding stays there. */
typedef struct {
    uintptr_t rows[3], steps[3];
    rl_size x, width;
} rl_byte_band;

RL_INLINE int rl_fits_in_registers(const rl_int8_layer *a, const rl_int8_strip *s) {
    const rl_window *w = &a->window;
    int is_plain = rl_goes_straight_to_bytes(a) && !a->quantized_residual && !a->epilogue.bias;
    int is_usual = w->taps_y == 3 && w->taps_x == 3 && w->stride_x <= 2;
    return RL_LINKS(RL_BYTES_3X3_TILE) && is_plain && is_usual && s->columns >= RL_LANES;
}

/* A tap's weights are RL_COLUMN_BLOCK after the last one's. */
RL_INLINE void rl_load_byte_filter(rl_byte_filter *f, const rl_int8_layer *a, const rl_int8_unit *u,
                                   const int8_t *weights, rl_size column) {
    const rl_size zero = a->result.y_zero;
    RL_UNROLL for (int tap = 0; tap < 9; tap++)
        f->weights[tap] = rl_as_floats(rl_load_int8(weights + tap * RL_COLUMN_BLOCK + column));
    rl_ints offset = rl_load_ints(u->start + column);
    f->low_offset = rl_as_floats(offset & 255), f->high_offset = rl_as_floats(offset & ~255);
    f->scale = rl_load(a->scales + u->strip.parameters + column), f->inverse = rl_inverse_scales(a, &u->strip, column);
    rl_vec first = rl_splat((float)-zero), last = rl_splat((float)(255 - zero));
    f->low = rl_clamp(rl_real_value(a->epilogue.low) * f->inverse, first, last);
    f->high = rl_clamp(rl_real_value(a->epilogue.high) * f->inverse, first, last);
    f->padding = rl_as_floats(rl_load_qvalues(a->padding));
}

/* Adds a column of the band to each of up to three sums, with the taps that it has in their windows, and moves on. */
RL_INLINE void rl_take_bytes(rl_byte_band *b, const rl_byte_filter *f, rl_vec *as_left, rl_vec *as_middle,
                             rl_vec *as_right) {
    rl_vec x[3] = {f->padding, f->padding, f->padding};
    if (rl_inside(b->x++, b->width)) {
        RL_UNROLL for (int i = 0; i < 3; i++) x[i] = rl_as_floats(rl_load_qvalues((const uint8_t *)b->rows[i]));
    }
    RL_UNROLL for (int i = 0; i < 3; i++) {
        b->rows[i] += b->steps[i];
        if (as_right) *as_right = rl_fma(x[i], f->weights[3 * i + 2], *as_right);
        if (as_middle) *as_middle = rl_fma(x[i], f->weights[3 * i + 1], *as_middle);
        if (as_left) *as_left = rl_fma(x[i], f->weights[3 * i], *as_left);
    }
}

/* `count` outputs of a row, `step` apart. The window fills during the turns before the first. */
RL_INLINE void rl_slide_byte_filter(uint8_t *y, rl_size step, rl_size count, int32_t zero, rl_byte_band *b,
                                    const rl_byte_filter *f, int stride) {
    rl_vec sum = f->low_offset, next = sum;
    for (rl_size i = -2 / stride; i < count; i++) {
        rl_vec later = f->low_offset;
        if (stride == 2 && i >= 0) rl_take_bytes(b, f, NULL, &sum, NULL);
        rl_take_bytes(b, f, &later, stride == 1 ? &next : NULL, &sum);
        if (i >= 0) {
            rl_vec steps = rl_clamp((sum + f->high_offset) * f->scale * f->inverse, f->low, f->high);
            rl_store_qvalues(y + i * step, rl_nearest(steps) + zero, RL_LANES);
        }
        sum = stride == 1 ? next : later, next = later;
    }
}

/* The vector of channels from `column` on, at all the pixels of a unit. */
RL_INLINE void rl_slide_channels(const rl_int8_layer *a, const rl_int8_unit *u, const int8_t *weights, rl_size column) {
    const rl_window *w = &a->window;
    const rl_size step = a->y_step;
    const int32_t zero = (int32_t)a->result.y_zero;
    rl_byte_filter f;
    rl_load_byte_filter(&f, a, u, weights, column);
    rl_pixel pixel;
    rl_find_pixel(&pixel, w, u->strip.row);
    for (rl_size row = u->strip.row, count; row < u->end_row; row += count) {
        rl_byte_band b;
        b.x = pixel.x * w->stride_x - w->pad_left, b.width = w->width;
        RL_UNROLL for (int i = 0; i < 3; i++) {
            rl_size y = pixel.y * w->stride_y - w->pad_top + i * w->dilation_y;
            rl_size at = pixel.image * w->image_step + y * w->row_step + b.x * w->pixel_step + column;
            b.rows[i] = rl_inside(y, w->height) ? (uintptr_t)u->x + (uintptr_t)at : (uintptr_t)a->padding;
            b.steps[i] = rl_inside(y, w->height) ? (uintptr_t)w->pixel_step : 0;
        }
        count = rl_least(u->end_row - row, w->out_width - pixel.x);
        uint8_t *y = a->result.qvalues + (row * step + u->group * a->columns + u->column + column);
        if (w->stride_x == 1) rl_slide_byte_filter(y, step, count, zero, &b, &f, 1);
        else rl_slide_byte_filter(y, step, count, zero, &b, &f, 2);
        pixel.x = 0;
        if (++pixel.y == w->out_height) pixel.y = 0, pixel.image++;
    }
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
    for (rl_size column = 0; column < columns; column += RL_LANES)
        rl_slide_channels(a, u, weights, rl_least(column, columns - RL_LANES));
}
