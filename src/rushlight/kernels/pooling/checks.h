/* What the pools read and write. */
#include "kernels/common/checks.h"
#include "kernels/pooling/planar.h"
#include "kernels/pooling/pool.h"

RL_FUNCTION void rl_f32_max_pool_check(rl_machine *m, const rl_f32_max_pool_args *a, rl_size work) {
    const rl_window *w = &a->window;
    RL_NEEDS(rl_is_window(w, 0));
    RL_READS(a->x, RL_VOLUMES(rl_blocks(work, w->out_height), &rl_one_plane, w), a->channels);
    rl_images_check(m, &a->y, NULL, work, w, a->channels);
}

RL_FUNCTION void rl_f32_average_pool_check(rl_machine *m, const rl_f32_average_pool_args *a, rl_size work) {
    rl_f32_max_pool_check(m, &a->pool, work);
}

RL_FUNCTION void rl_f32_planar_pool_check(rl_machine *m, const rl_f32_planar_pool_args *a, rl_size work) {
    const rl_window *w = &a->window;
    const rl_planes *p = &a->planes;
    if (!RL_COMPACT && !RL_LINKS(a->divisor ? RL_AVERAGES_TILE : RL_MAXIMA_TILE)) rl_fail(m, rushlight_BAD_KERNEL);
    RL_NEEDS(a->channels > 0 && a->band > 0 && a->segment > 0 && rl_is_window(w, 1) && rl_are_planes(p));
    RL_NEEDS(a->segment <= RL_POOLED_FLOATS && rl_times(a->band, rl_pooled_pitch(a)) <= RL_POOLED_FLOATS);
    RL_NEEDS(w->height > 0 && w->width > 0 && p->planes > 0);
    int64_t parts = rl_wide(rl_blocks(w->out_width, a->segment)) * rl_blocks(w->out_height, a->band);
    int64_t planes = rl_wide(p->out_planes) * a->channels, images = rl_blocks(work, rl_times(parts, planes));
    RL_READS(a->x, images, w->image_step, a->channels, a->channel_step, p->planes, p->plane_step, w->height,
             w->row_step, w->width);
    RL_WRITES(a->y, rl_times(rl_times(images, planes), rl_wide(w->out_height) * w->out_width));
}
