/* Reads the windows of a deformable convolution, and lays them side by side for an ordinary one. Each tap is a bilinear
   sample with zeros around the image. Channels are adjacent in every tensor. A unit of work is one window. */
#include "kernels/common/window.h"

/* Each of the `groups` has `channels` channels, and moves of its own. All but x are dense. */
typedef struct {
    const float *x;
    const float *moves; /* [window][group][tap][down, across] */
    const float *mask;  /* [window][group][tap], or null */
    float *y;           /* [image][row][tap's row][column][tap's column][channel] */
    rl_size groups, channels;
    rl_window window;
} rl_f32_deform_args;

RL_INLINE void rl_blend_lanes(float *y, const float *x, rl_size lanes, const rl_size *offsets, const float *weights,
                              int count, float start) {
    rl_vec sum = rl_splat(start);
    for (int i = 0; i < count; i++) sum = rl_fma(rl_load_part(x + offsets[i], lanes), rl_splat(weights[i]), sum);
    rl_store_part(y, sum, lanes);
}

RL_INLINE void rl_read_tap(const rl_f32_deform_args *a, float *y, const float *x, float down, float across,
                           float factor) {
    const rl_window *w = &a->window;
    const rl_size channels = a->channels;
    rl_size offsets[4], c = 0;
    float weights[4], start = 0 * factor; /* which keeps a NaN in the mask */
    int count = 0;
    if (down > -1 && down < (float)w->height && across > -1 && across < (float)w->width) {
        rl_size top = (rl_size)down - (down < 0), left = (rl_size)across - (across < 0);
        float below = down - (float)top, right = across - (float)left;
        start = 0;
        for (int i = 0; i < 4; i++) {
            rl_size row = top + i / 2, column = left + i % 2;
            if (!rl_inside(row, w->height) || !rl_inside(column, w->width)) continue;
            offsets[count] = row * w->row_step + column * w->pixel_step;
            weights[count++] = (i / 2 ? below : 1 - below) * (i % 2 ? right : 1 - right) * factor;
        }
    } else if (!(down <= -1 || down >= (float)w->height || across <= -1 || across >= (float)w->width)) {
        start = RL_NAN;
    }
    for (; count == 4 && c + RL_LANES <= channels; c += RL_LANES)
        rl_blend_lanes(y + c, x + c, RL_LANES, offsets, weights, 4, 0);
    for (; c < channels; c += RL_LANES)
        rl_blend_lanes(y + c, x + c, rl_least(channels - c, RL_LANES), offsets, weights, count, start);
}

RL_FUNCTION void rl_f32_deform(const rl_f32_deform_args *a, rl_size begin, rl_size end) {
    const rl_window *w = &a->window;
    RL_ASSERT(w->out_height > 0 && w->out_width > 0 && w->taps_y > 0 && w->taps_x > 0 && a->channels > 0);
    for (rl_size unit = begin; unit < end; unit++) {
        rl_size line = unit / w->out_width, column = unit % w->out_width;
        rl_size tap = unit * a->groups * w->taps_y * w->taps_x;
        rl_size top = line % w->out_height * w->stride_y - w->pad_top, left = column * w->stride_x - w->pad_left;
        for (rl_size group = 0; group < a->groups; group++) {
            const float *x = a->x + line / w->out_height * w->image_step + group * a->channels;
            for (rl_size i = 0; i < w->taps_y; i++) {
                for (rl_size j = 0; j < w->taps_x; j++, tap++) {
                    rl_size pixel = ((line * w->taps_y + i) * w->out_width + column) * w->taps_x + j;
                    float down = (float)(top + i * w->dilation_y) + a->moves[2 * tap];
                    float across = (float)(left + j * w->dilation_x) + a->moves[2 * tap + 1];
                    float *y = a->y + (pixel * a->groups + group) * a->channels;
                    rl_read_tap(a, y, x, down, across, a->mask ? a->mask[tap] : 1);
                }
            }
        }
    }
}
