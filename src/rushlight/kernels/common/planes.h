/* The outermost axis of a window that slides over volumes. Each output plane is a sum of two-dimensional layers. */
#include "kernels/common/epilogue.h"
#include "kernels/common/window.h"

typedef struct {
    rl_size planes, out_planes, plane_step, taps_z, stride_z, dilation_z, pad_front;
} rl_planes;

/* The taps of one output plane that fall inside the volume, and where the input plane of tap 0 would be.
   A plane that sees only padding gets one tap over an image of no height, which still gives it its bias. */
typedef struct {
    rl_size first, last, offset, step, height;
} rl_plane_taps;

RL_INLINE void rl_find_plane_taps(rl_plane_taps *taps, const rl_planes *p, const rl_window *w, rl_size plane) {
    rl_size front = plane % p->out_planes * p->stride_z - p->pad_front;
    taps->first = rl_blocks(rl_most(-front, 0), p->dilation_z);
    taps->last = rl_least(rl_blocks(rl_most(p->planes - front, 0), p->dilation_z), p->taps_z) - 1;
    taps->offset = plane / p->out_planes * w->image_step + front * p->plane_step;
    taps->step = p->dilation_z * p->plane_step;
    taps->height = w->height;
    if (taps->first > taps->last) taps->first = taps->last = taps->offset = taps->height = 0;
}

/* One tap's share of the epilogue of the plane at y + at. The first starts the sums, and the last finishes them. */
RL_INLINE void rl_tap_epilogue(rl_epilogue *share, const rl_epilogue *e, const rl_plane_taps *taps, rl_size tap,
                               const float *y, rl_size at) {
    rl_plain_epilogue(share);
    share->residual = y + at;
    if (tap == taps->first) share->bias = e->bias, share->residual = e->residual ? e->residual + at : NULL;
    if (tap == taps->last) share->low = e->low, share->high = e->high, share->activation = e->activation;
}
