/* Feeds a convolution to a matrix product through pointers, so that no window is copied. */
#include "kernels/common/window.h"

#define RL_MOST_TAPS 12

/* An output pixel, which is one row of a convolution's product. */
typedef struct {
    rl_size image, y, x;
} rl_pixel;

RL_INLINE void rl_find_pixel(rl_pixel *pixel, const rl_window *w, rl_size row) {
    pixel->image = row / w->out_width / w->out_height;
    pixel->y = row / w->out_width % w->out_height;
    pixel->x = row % w->out_width;
}

/* A block of taps: how far each is from its window's corner, in rows, in columns and in elements. */
typedef struct {
    rl_size count, down[RL_MOST_TAPS], across[RL_MOST_TAPS], offset[RL_MOST_TAPS];
} rl_taps;

RL_INLINE void rl_locate_taps(rl_taps *taps, const rl_window *w, rl_size first, rl_size count) {
    rl_size y = first / w->taps_x, x = first % w->taps_x;
    taps->count = count;
    for (rl_size tap = 0; tap < count; tap++) {
        taps->down[tap] = y * w->dilation_y;
        taps->across[tap] = x * w->dilation_x;
        taps->offset[tap] = taps->down[tap] * w->row_step + taps->across[tap] * w->pixel_step;
        if (++x == w->taps_x) x = 0, y++;
    }
}

/* Points a[tap][height] at the taps of `rows` pixels, or at `padding`, and moves `pixel` past them.
   Spare rows repeat the last. On a microcontroller, no tile may follow one that has any.
   An element of x has so many `bytes`. */
RL_INLINE void rl_point_at_windows(const void **a, rl_size height, rl_size rows, const rl_window *w,
                                   const rl_taps *taps, const void *x, rl_size bytes, const void *padding,
                                   rl_pixel *pixel) {
#if RL_COMPACT /* Its tiles have so few rows that a pixel at a time is the quicker. */
    rl_size count = taps->count, reach_y = (w->taps_y - 1) * w->dilation_y, reach_x = (w->taps_x - 1) * w->dilation_x;
    const char *start = x;
    for (rl_size i = 0; i < height; i++, a++) {
        rl_size top = pixel->y * w->stride_y - w->pad_top, left = pixel->x * w->stride_x - w->pad_left;
        rl_size corner = pixel->image * w->image_step + top * w->row_step + left * w->pixel_step;
        if (top >= 0 && left >= 0 && top + reach_y < w->height && left + reach_x < w->width) {
            for (rl_size tap = 0; tap < count; tap++) a[tap * height] = start + (corner + taps->offset[tap]) * bytes;
        } else {
            for (rl_size tap = 0; tap < count; tap++) {
                int inside =
                    rl_inside(top + taps->down[tap], w->height) & rl_inside(left + taps->across[tap], w->width);
                a[tap * height] = inside ? start + (corner + taps->offset[tap]) * bytes : padding;
            }
        }
        if (i + 1 >= rows && rows < height) continue;
        if (++pixel->x < w->out_width) continue;
        pixel->x = 0;
        if (++pixel->y == w->out_height) pixel->y = 0, pixel->image++;
    }
#else
    const rl_size stride = w->stride_x, apart = stride * w->pixel_step * bytes;
    for (rl_size i = 0, count; i < rows; i += count) { /* A run of pixels in one row shares most of the work. */
        rl_size top = pixel->y * w->stride_y - w->pad_top, left = pixel->x * stride - w->pad_left;
        rl_size corner = pixel->image * w->image_step + top * w->row_step + left * w->pixel_step;
        count = rl_least(rows - i, w->out_width - pixel->x);
        for (rl_size tap = 0; tap < taps->count; tap++) {
            const void **to = a + tap * height + i, **end = to + count;
            uintptr_t from = (uintptr_t)x + (uintptr_t)((corner + taps->offset[tap]) * bytes);
            rl_size column = left + taps->across[tap], width = rl_inside(top + taps->down[tap], w->height) * w->width;
            if (count == height && column >= 0 && column + (height - 1) * stride < width) {
                RL_UNROLL for (int j = 0; j < height; j++) to[j] = (const void *)from, from += (uintptr_t)apart;
                continue;
            }
            for (; to < end; column += stride, from += (uintptr_t)apart)
                *to++ = rl_inside(column, width) ? (const void *)from : padding;
            for (; to < a + (tap + 1) * height && i + count == rows; to++) *to = to[-1];
        }
        if ((pixel->x += count) < w->out_width) continue;
        pixel->x = 0;
        if (++pixel->y == w->out_height) pixel->y = 0, pixel->image++;
    }
#endif
}
