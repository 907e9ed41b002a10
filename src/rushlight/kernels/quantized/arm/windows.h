/* rl_point_at_windows for NEON's tall tiles, where it would cost as much as a thin layer's products. All pointers are
   made by vectors as if there were no padding, and those of the few pixels at a border are then mended. */
#include "kernels/common/taps.h"
#include "kernels/quantized/dot.h"

#if defined(RL_NEON)
typedef uintptr_t rl_addresses __attribute__((vector_size(16)));

RL_INLINE void rl_point_at_tile(const void **a, rl_size rows, const rl_window *w, const rl_taps *taps, const uint8_t *x,
                                const uint8_t *padding, rl_pixel *pixel) {
    enum { LANES = sizeof(rl_addresses) / sizeof(uintptr_t) };
    const rl_size count = taps->count, height = w->height, width = w->width, stride = w->stride_x;
    const rl_size reach_y = (w->taps_y - 1) * w->dilation_y, reach_x = (w->taps_x - 1) * w->dilation_x;
    const rl_size step = stride * w->pixel_step;
    struct { rl_size row, top, left; } borders[RL_DOT_ROWS], *end = borders;
    union { uintptr_t each[RL_DOT_ROWS]; rl_addresses vectors[RL_DOT_ROWS / LANES]; } corners = {{0}};
    for (rl_size i = 0; i < rows;) {
        const rl_size top = pixel->y * w->stride_y - w->pad_top, along = rl_least(rows - i, w->out_width - pixel->x);
        const rl_size clear = top >= 0 && top + reach_y < height ? rl_most(width - reach_x, 0) : 0;
        rl_size left = pixel->x * stride - w->pad_left;
        const rl_size first = pixel->image * w->image_step + top * w->row_step + left * w->pixel_step;
        uintptr_t corner = (uintptr_t)x + (uintptr_t)first;
        for (const rl_size stop = i + along; i < stop; i++, left += stride, corner += (uintptr_t)step) {
            corners.each[i] = corner;
            if (!rl_inside(left, clear)) end->row = i, end->top = top, end->left = left, end++;
        }
        if ((pixel->x += along) < w->out_width) continue;
        pixel->x = 0;
        if (++pixel->y == w->out_height) pixel->y = 0, pixel->image++;
    }
    for (rl_size tap = 0; tap < count; tap++) {
        const uintptr_t offset = (uintptr_t)taps->offset[tap];
        const void **own = a + tap * RL_DOT_ROWS;
        RL_UNROLL for (int v = 0; v < RL_DOT_ROWS / LANES; v++) {
            rl_addresses moved = corners.vectors[v] + offset;
            __builtin_memcpy(own + v * LANES, &moved, sizeof moved);
        }
        for (rl_size i = rows; i < RL_DOT_ROWS; i++) own[i] = padding;
        const rl_size down = taps->down[tap], across = taps->across[tap];
        for (__typeof__(end) each = borders; each < end; each++) {
            if (!rl_inside(each->top + down, height) || !rl_inside(each->left + across, width))
                own[each->row] = padding;
        }
    }
}
#else
RL_INLINE void rl_point_at_tile(const void **a, rl_size rows, const rl_window *w, const rl_taps *taps, const uint8_t *x,
                                const uint8_t *padding, rl_pixel *pixel) {
    rl_point_at_windows(a, RL_DOT_ROWS, rows, w, taps, x, 1, padding, pixel);
}
#endif
