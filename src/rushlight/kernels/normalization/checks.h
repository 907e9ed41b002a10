/* What softmax and the norms read and write. */
#include "kernels/normalization/column_softmax.h"
#include "kernels/normalization/group_norm.h"
#include "kernels/normalization/layer_norm.h"
#include "kernels/normalization/softmax.h"
#include "runtime/c/extents.h"

RL_FUNCTION void rl_f32_softmax_check(rl_machine *m, const rl_f32_softmax_args *a, rl_size work) {
    if (!RL_COMPACT && a->is_log && !RL_LINKS(RL_LOGARITHMS_TILE)) rl_fail(m, rushlight_BAD_KERNEL);
    RL_READS(a->x, work, a->x_step, a->columns);
    RL_WRITES(a->y, rl_wide(work) * a->columns);
}

RL_FUNCTION void rl_f32_layer_norm_check(rl_machine *m, const rl_f32_layer_norm_args *a, rl_size work) {
    RL_READS(a->x, work, a->x_step, a->columns);
    RL_MAY_READ(a->weight, a->columns);
    RL_MAY_READ(a->bias, a->columns);
    RL_WRITES(a->y, rl_wide(work) * a->columns);
}

RL_FUNCTION void rl_f32_column_softmax_check(rl_machine *m, const rl_f32_column_softmax_args *a, rl_size work) {
    RL_NEEDS(a->columns > 0);
    int64_t matrices = rl_blocks(work, rl_blocks(a->columns, RL_SOFTMAX_COLUMNS));
    RL_READS(a->x, matrices, a->x_matrix, a->rows, a->x_step, a->columns);
    RL_WRITES(a->y, rl_times(matrices, rl_wide(a->rows) * a->columns));
}

RL_FUNCTION void rl_f32_moments_check(rl_machine *m, const rl_f32_moments_args *a, rl_size work) {
    RL_NEEDS(a->channels > 0 && a->pixels > 0 && a->part > 0);
    RL_NEEDS((a->has_channels_last ? a->channel_step : a->pixel_step) == 1);
    RL_NEEDS(a->row >= a->channels && a->row % 16 == 0);
    int64_t parts = rl_blocks(a->pixels, a->part), together = a->has_channels_last ? RL_CHANNELS_TOGETHER : 1;
    int64_t images = rl_blocks(work, parts * rl_blocks(a->channels, together));
    RL_READS(a->x, images, a->image_step, a->channels, a->channel_step, a->pixels, a->pixel_step);
    RL_WRITES(a->moments, rl_times(images * parts, 3 * rl_wide(a->row)));
}

RL_FUNCTION void rl_f32_group_scales_check(rl_machine *m, const rl_f32_group_scales_args *a, rl_size work) {
    int64_t channels = rl_wide(a->groups) * a->width;
    RL_NEEDS(a->groups > 0 && a->width > 0 && a->pixels > 0 && a->part > 0 && a->row >= channels);
    int64_t images = rl_blocks(work, a->groups);
    RL_READS(a->moments, rl_times(images * rl_blocks(a->pixels, a->part), 3 * rl_wide(a->row)));
    RL_MAY_READ(a->weight, channels);
    RL_MAY_READ(a->bias, channels);
    RL_WRITES(a->y, rl_times(images, 3 * channels));
}
