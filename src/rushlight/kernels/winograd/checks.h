/* What Winograd's convolutions read and write. */
#include "kernels/gemm/checks.h"
#include "kernels/winograd/pairs.h"
#include "kernels/winograd/winograd_2x4.h"
#include "kernels/winograd/winograd_4x4.h"

RL_FUNCTION void rl_winograd_check(rl_machine *m, const rl_winograd *a, rl_size groups, rl_size work, int height,
                                   int width) {
    const rl_window *w = &a->window;
    const int planes = (height + 2) * (width + 2);
    RL_NEEDS(rl_is_window(w, 1) && a->channels > 0 && a->columns > 0 && a->tiles > 0 && a->tile_block > 0);
    RL_NEEDS(groups > 0 && groups <= rl_most(a->columns / RL_NARROWEST_GROUP, 1));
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

RL_FUNCTION void rl_f32_winograd_pairs_check(rl_machine *m, const rl_f32_winograd_pairs_args *a, rl_size work) {
    const rl_window *w = &a->window;
    const rl_planes *p = &a->planes;
    RL_NEEDS(rl_is_window(w, 1) && rl_are_planes(p) && a->channels >= 16 && a->columns > 0 && a->tiles > 0);
    RL_NEEDS(a->tile_block > 0 && a->tile_block <= RL_MOST_PAIRED_TILES && a->apart_x > 0 && a->apart_y >= 0);
    RL_NEEDS(a->column_block > 0 && a->column_block % RL_PANEL == 0);
    RL_NEEDS(work <= rl_wide(rl_blocks(a->tiles, a->tile_block)) * rl_blocks(a->columns, a->column_block));
    int64_t terms[2] = {0, 0}, most[2] = {0, 0}, planes[2] = {0, 0}, depth = rl_wide(p->taps_z) * a->channels;
    for (int place = 0; place < 8; place++) {
        rl_size count = rl_term_count(a, place);
        RL_NEEDS(rl_below(count, 1 << 16));
        terms[place / 4] += count, most[place / 4] = rl_most(most[place / 4], count), planes[place / 4] += count > 0;
    }
    RL_NEEDS(rl_times(depth, most[0] * most[1]) <= a->input_step);
    int64_t pairs = rl_wide(rl_pair_count(w->out_height, a->apart_y)) * rl_pair_count(w->out_width, a->apart_x);
    int64_t volumes = rl_blocks(a->tiles, rl_times(pairs, p->out_planes));
    RL_READS(a->x, RL_VOLUMES(volumes, p, w), a->channels);
    RL_READS(a->weights, rl_packed_floats(a->columns, rl_times(depth, terms[0] * terms[1])));
    RL_READS(a->zeros, a->channels);
    RL_NEEDS(rl_is_in_file(m, &a->terms));
    RL_READS(a->terms, 2 * (terms[0] + terms[1]));
    RL_WRITES(a->scratch, a->tile_block * (a->input_step + planes[0] * planes[1] * a->column_block));
    rl_images_check(m, &a->y, &a->epilogue, rl_times(volumes, rl_wide(p->out_planes) * w->out_height), w, a->columns);
}
