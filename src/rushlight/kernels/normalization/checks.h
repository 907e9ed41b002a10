/* What softmax and layer norm read and write. */
#include "kernels/normalization/layer_norm.h"
#include "kernels/normalization/softmax.h"
#include "runtime/c/extents.h"

RL_FUNCTION void rl_f32_softmax_check(rl_machine *m, const rl_f32_softmax_args *a, rl_size work) {
    RL_READS(a->x, work, a->x_step, a->columns);
    RL_WRITES(a->y, rl_wide(work) * a->columns);
}

RL_FUNCTION void rl_f32_layer_norm_check(rl_machine *m, const rl_f32_layer_norm_args *a, rl_size work) {
    RL_READS(a->x, work, a->x_step, a->columns);
    RL_MAY_READ(a->weight, a->columns);
    RL_MAY_READ(a->bias, a->columns);
    RL_WRITES(a->y, rl_wide(work) * a->columns);
}
