/* Convolution of volumes. Each output plane has `plane_work` units of work, which are those of its matrix product. */
#include "kernels/common/planes.h"
#include "kernels/convolution/convolution.h"

typedef struct {
    rl_f32_convolution_args plane; /* its rows are the pixels of one plane */
    rl_planes planes;
    rl_size plane_work, weights_plane;
} rl_f32_convolution_3d_args;

RL_FUNCTION void rl_f32_convolution_3d(const rl_f32_convolution_3d_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(a->plane_work > 0);
    const rl_gemm *whole = &a->plane.gemm;
    rl_f32_convolution_args part;
    rl_copy_words(&part, &a->plane, sizeof part);
    for (rl_size unit = begin; unit < end; unit++) {
        rl_size plane = unit / a->plane_work, block = unit % a->plane_work, at = plane * whole->rows * whole->y_step;
        rl_plane_taps taps;
        rl_find_plane_taps(&taps, &a->planes, &a->plane.window, plane);
        part.window.height = taps.height;
        part.gemm.y = whole->y + at;
        for (rl_size tap = taps.first; tap <= taps.last; tap++) {
            part.gemm.x = whole->x + (taps.offset + tap * taps.step);
            part.gemm.weights = whole->weights + tap * a->weights_plane;
            rl_tap_epilogue(&part.gemm.epilogue, &whole->epilogue, &taps, tap, whole->y, at);
            rl_f32_convolution(&part, block, block + 1);
        }
    }
}
