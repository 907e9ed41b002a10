/* What the Fourier transforms read and write. */
#include "kernels/fourier/chirp.h"
#include "runtime/c/extents.h"

RL_FUNCTION void rl_transform_check(rl_machine *m, const rl_transform *t, rl_size work, int64_t scratch) {
    RL_NEEDS(t->rows > 0 && t->block > 0 && t->length > 0 && t->given >= 0 && t->kept <= t->length);
    int64_t outer = rl_blocks(work, rl_blocks(t->rows, t->block));
    RL_READS(t->x_real, outer, t->x_outer, t->rows, t->x_row, t->given, t->x_step);
    RL_MAY_READ(t->x_imag, outer, t->x_outer, t->rows, t->x_row, t->given, t->x_step);
    RL_WRITES(t->y_real, outer, t->y_outer, t->rows, t->y_row, t->kept, t->y_step);
    RL_MAY_WRITE(t->y_imag, outer, t->y_outer, t->rows, t->y_row, t->kept, t->y_step);
    RL_WRITES(t->scratch, scratch);
}

RL_FUNCTION void rl_f32_fourier_check(rl_machine *m, const rl_f32_fourier_args *a, rl_size work) {
    rl_transform_check(m, &a->transform, work, rl_times(4 * rl_wide(a->transform.length), a->transform.block));
    RL_READS(a->turns, 2 * rl_wide(a->transform.length));
}

RL_FUNCTION void rl_f32_chirp_check(rl_machine *m, const rl_f32_chirp_args *a, rl_size work) {
    int64_t size = 1;
    while (size < 2 * rl_wide(a->transform.length)) size *= 2;
    rl_transform_check(m, &a->transform, work, rl_times(6 + 4 * rl_wide(a->transform.block), size));
}
