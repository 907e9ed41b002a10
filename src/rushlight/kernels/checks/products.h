/* What matrix products and dense convolutions read and write. */
#include "checks/windows.h"
#include "cpu/convolution_3d.h"
#include "cpu/matmul.h"
#include "cpu/pack.h"
#include "cpu/winograd_2x4.h"
#include "cpu/winograd_4x4.h"

RL_INLINE int64_t rl_packed_floats(int64_t columns, int64_t depth) {
    return rl_times(rl_blocks(columns, RL_PANEL) * RL_PANEL, depth);
}

/* Returns the number of products in the batch. The same happens for each of `planes` outputs and `taps_z` weights. */
RL_FUNCTION int64_t rl_gemm_check(rl_machine *m, const rl_gemm *g, rl_size work, int64_t taps, int64_t planes,
                                  int64_t taps_z, int64_t weights_plane) {
    if (!rl_holds(m, g->rows > 0 && g->columns > 0 && g->depth >= 0 && g->row_block > 0)) return 0;
    int64_t batch = rl_blocks(work, rl_wide(rl_blocks(g->rows, g->row_block)) * rl_blocks(g->columns, RL_COLUMN_BLOCK));
    int64_t packed = rl_packed_floats(g->columns, rl_times(taps, g->depth));
    RL_READS(g->weights, taps_z, weights_plane, batch, g->weights_batch, packed);
    RL_WRITES(g->y, planes, rl_wide(g->rows) * g->y_step, batch, g->y_batch, g->rows, g->y_step, g->columns);
    RL_MAY_READ(g->epilogue.residual, planes, rl_wide(g->rows) * g->y_step, batch, g->y_batch, g->rows, g->y_step,
                g->columns);
    RL_MAY_READ(g->epilogue.bias, batch * g->columns);
    rl_activation_check(m, &g->epilogue);
    return batch;
}

RL_FUNCTION void rl_f32_matmul_check(rl_machine *m, const rl_f32_matmul_args *a, rl_size work) {
    const rl_gemm *g = &a->gemm;
    RL_READS(g->x, rl_gemm_check(m, g, work, 1, 1, 1, 0), g->x_batch, g->rows, g->x_step, g->depth);
}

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

RL_FUNCTION void rl_winograd_check(rl_machine *m, const rl_winograd *a, rl_size groups, rl_size work, int height,
                                   int width) {
    const rl_window *w = &a->window;
    const int planes = (height + 2) * (width + 2);
    RL_NEEDS(rl_is_window(w, 1) && a->channels > 0 && a->columns > 0 && a->tiles > 0 && a->tile_block > 0);
    RL_NEEDS(groups > 0 && groups <= rl_most(a->columns / RL_COLUMN_BLOCK, 1));
    RL_NEEDS(work <= rl_wide(rl_blocks(a->tiles, a->tile_block)) * groups);
    int64_t images = rl_blocks(a->tiles, rl_wide(rl_blocks(w->out_height, height)) * rl_blocks(w->out_width, width));
    int64_t tiles = rl_least(a->tiles, a->tile_block);
    RL_READS(a->x, RL_VOLUMES(images, &rl_one_plane, w), a->channels);
    RL_READS(a->weights, rl_packed_floats(a->columns, planes * rl_wide(a->channels)));
    RL_READS(a->zeros, a->channels);
    RL_WRITES(a->scratch, planes, a->input_plane, tiles * a->channels);
    RL_WRITES(a->scratch, 2, planes * rl_wide(a->input_plane), planes, a->output_plane, tiles * a->columns);
    rl_images_check(m, &a->y, &a->epilogue, images * w->out_height, w, a->columns);
}

RL_FUNCTION void rl_f32_winograd_check(rl_machine *m, const rl_f32_winograd_args *a, rl_size work) {
    rl_winograd_check(m, &a->layer, 1, work, 2, 2);
}

RL_FUNCTION void rl_f32_winograd_2x2_check(rl_machine *m, const rl_f32_winograd_2x2_args *a, rl_size work) {
    rl_winograd_check(m, &a->layer, a->column_groups, work, 2, 2);
}

RL_FUNCTION void rl_f32_winograd_2x4_check(rl_machine *m, const rl_f32_winograd_2x4_args *a, rl_size work) {
    RL_NEEDS(a->layer.channels >= 16 && a->layer.columns >= 16);
    RL_READS(a->influence, a->layer.channels);
    rl_winograd_check(m, &a->layer, a->column_groups, work, 2, 4);
}

RL_FUNCTION void rl_f32_winograd_4x4_check(rl_machine *m, const rl_f32_winograd_4x4_args *a, rl_size work) {
    rl_winograd_check(m, &a->layer, a->column_groups, work, 4, 4);
}

RL_FUNCTION void rl_f32_pack_check(rl_machine *m, const rl_f32_pack_args *a, rl_size work) {
    RL_NEEDS(a->inner > 0 && a->columns > 0);
    int64_t outer = rl_blocks(work, rl_wide(rl_blocks(a->columns, RL_PANEL)) * a->inner);
    RL_READS(a->x, outer, a->outer_step, a->inner, a->inner_step, a->depth, a->depth_step, a->columns, a->column_step);
    RL_WRITES(a->y, rl_times(rl_wide(work) * RL_PANEL, a->depth));
}
