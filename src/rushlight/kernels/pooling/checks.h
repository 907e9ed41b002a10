/* What the pools read and write. */
#include "kernels/common/checks.h"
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
