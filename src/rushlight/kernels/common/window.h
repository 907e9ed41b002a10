/* A window sliding over images whose channels are adjacent. Padding is what lies outside the image. */
typedef struct {
    rl_size height, width, out_height, out_width;
    rl_size image_step, row_step, pixel_step;
    rl_size taps_y, taps_x, stride_y, stride_x, dilation_y, dilation_x, pad_top, pad_left;
} rl_window;

RL_INLINE int rl_slides(const rl_window *w) {
    return w->out_height > 0 && w->out_width > 0 && w->stride_y > 0 && w->stride_x > 0 && w->dilation_y > 0 &&
           w->dilation_x > 0;
}

RL_INLINE int rl_inside(rl_size position, rl_size size) { return (size_t)position < (size_t)size; }
