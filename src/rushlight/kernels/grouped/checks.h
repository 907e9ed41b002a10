/* What a convolution in small groups reads and writes. */
#include "kernels/common/checks.h"
#include "kernels/grouped/grouped.h"

RL_FUNCTION void rl_f32_grouped_check(rl_machine *m, const rl_f32_grouped_args *a, rl_size work) {
    const rl_window *w = &a->window;
    RL_NEEDS(rl_is_window(w, 1) && rl_wide(w->taps_y) * w->taps_x <= RL_MOST_TAPS && a->rows > 0);
    RL_NEEDS((a->group == 4 || a->group == 8 || a->group == 16) && a->channels >= 16 && a->channels % a->group == 0);
    RL_NEEDS(work <= rl_blocks(a->rows, RL_GROUPED_BLOCK));
    int64_t images = rl_blocks(a->rows, rl_wide(w->out_height) * w->out_width), floats = rl_wide(a->rows) * a->channels;
    RL_READS(a->x, RL_VOLUMES(images, &rl_one_plane, w), a->channels);
    RL_READS(a->weights, a->group * w->taps_y * w->taps_x, a->weights_step, a->channels);
    RL_READS(a->zeros, a->channels);
    RL_WRITES(a->y, floats);
    RL_MAY_READ(a->epilogue.residual, floats);
    RL_MAY_READ(a->epilogue.bias, a->channels);
    rl_activation_check(m, &a->epilogue);
}
