/* What dense and transposed convolutions read and write. */
#include "kernels/convolution/convolution_3d.h"
#include "kernels/convolution/overlap_add.h"
#include "kernels/gemm/checks.h"

RL_FUNCTION void rl_plane_check(rl_machine *m, const rl_f32_convolution_args *a, const rl_planes *p, int64_t planes,
                                rl_size work, rl_size weights_plane) {
    const rl_gemm *g = &a->gemm;
    const rl_window *w = &a->window;
    RL_NEEDS(rl_is_window(w, 1) && rl_are_planes(p));
    int64_t groups = rl_gemm_check(m, g, work, rl_wide(w->taps_y) * w->taps_x, planes, p->taps_z, weights_plane);
    int64_t images = rl_blocks(planes, p->out_planes) - 1 + rl_blocks(g->rows, rl_wide(w->out_height) * w->out_width);
    RL_READS(g->x, groups, g->x_batch, RL_VOLUMES(images, p, w), g->depth);
    RL_READS(a->zeros, g->depth);
}

RL_FUNCTION void rl_f32_convolution_check(rl_machine *m, const rl_f32_convolution_args *a, rl_size work) {
    rl_plane_check(m, a, &rl_one_plane, 1, work, 0);
}

RL_FUNCTION void rl_f32_convolution_3d_check(rl_machine *m, const rl_f32_convolution_3d_args *a, rl_size work) {
    RL_NEEDS(a->plane_work > 0);
    rl_plane_check(m, &a->plane, &a->planes, rl_blocks(work, a->plane_work), a->plane_work, a->weights_plane);
}

RL_FUNCTION void rl_f32_overlap_add_check(rl_machine *m, const rl_f32_overlap_add_args *a, rl_size work) {
    const rl_window *w = &a->window;
    const rl_planes *p = &a->planes;
    RL_NEEDS(rl_is_window(w, 1) && rl_are_planes(p) && a->segment > 0);
    int64_t rows = rl_blocks(work, rl_blocks(w->out_width, a->segment));
    int64_t volumes = rl_blocks(rows, rl_wide(w->out_height) * p->out_planes);
    RL_READS(a->x, RL_VOLUMES(volumes, p, w), rl_window_floats(w, p, a->channels));
    rl_images_check(m, &a->y, &a->epilogue, rows, w, a->channels);
}
