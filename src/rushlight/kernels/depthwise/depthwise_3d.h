/* Depthwise convolution of volumes. A unit of work is one output row. */
#include "kernels/common/planes.h"
#include "kernels/depthwise/depthwise.h"

typedef struct {
    rl_f32_depthwise_args plane; /* weights is [taps_z][taps_y][taps_x][channels] */
    rl_planes planes;
} rl_f32_depthwise_3d_args;

RL_FUNCTION void rl_f32_depthwise_3d(const rl_f32_depthwise_3d_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(a->planes.out_planes > 0 && a->planes.taps_z > 0);
    const rl_f32_depthwise_args *whole = &a->plane;
    const rl_window *w = &whole->window;
    rl_f32_depthwise_args part;
    rl_copy_words(&part, whole, sizeof part);
    for (rl_size unit = begin; unit < end; unit++) {
        rl_size plane = unit / w->out_height, row = unit % w->out_height;
        rl_size at = plane * w->out_height * w->out_width * whole->channels;
        rl_plane_taps taps;
        rl_find_plane_taps(&taps, &a->planes, w, plane);
        part.window.height = taps.height;
        part.y = whole->y + at;
        for (rl_size tap = taps.first; tap <= taps.last; tap++) {
            part.x = whole->x + (taps.offset + tap * taps.step);
            part.weights = whole->weights + tap * w->taps_y * w->taps_x * whole->channels;
            rl_tap_epilogue(&part.epilogue, &whole->epilogue, &taps, tap, whole->y, at);
            rl_f32_depthwise(&part, row, row + 1);
        }
    }
}
