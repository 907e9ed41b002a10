/* Packs matrices that are not known until run time, from x[outer][inner][depth][columns] with any strides.
   A unit of work is one panel. */
#include "kernels/gemm/tile.h"
#include "kernels/transpose/square.h"

typedef struct {
    const float *x;
    float *y;
    rl_size inner, depth, columns, outer_step, inner_step, depth_step, column_step;
} rl_f32_pack_args;

RL_FUNCTION void rl_f32_pack(const rl_f32_pack_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(a->inner > 0 && a->columns > 0);
    rl_size panels = rl_blocks(a->columns, RL_PANEL), depth = a->depth, depth_step = a->depth_step;
    for (rl_size unit = begin; unit < end; unit++) {
        rl_size matrix = unit / panels, first = unit % panels * RL_PANEL;
        rl_size columns = rl_least(a->columns - first, RL_PANEL);
        const float *x = a->x + matrix / a->inner * a->outer_step + matrix % a->inner * a->inner_step;
        float *y = a->y + unit * depth * RL_PANEL;
        int is_copy = a->column_step == 1;
        for (rl_size k = 0; k < depth && (is_copy || columns < RL_PANEL); k++) {
            RL_UNROLL for (int j = 0; j < RL_PANEL; j += RL_LANES) {
                rl_size lanes = is_copy ? rl_least(columns - j, RL_LANES) : 0;
                rl_vec row = lanes > 0 ? rl_load_part(x + k * depth_step + first + j, lanes) : rl_splat(0);
                rl_store(y + k * RL_PANEL + j, row);
            }
        }
        int is_turned = !RL_COMPACT && !is_copy && depth_step == 1;
        if (is_turned) rl_transpose(y, RL_PANEL, x + first * a->column_step, a->column_step, columns, depth);
        for (rl_size j = 0; j < columns && !is_copy && !is_turned; j++) {
            const float *column = x + (first + j) * a->column_step;
            for (rl_size k = 0; k < depth; k++) y[k * RL_PANEL + j] = column[k * depth_step];
        }
    }
}
