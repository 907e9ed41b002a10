/* y[outer][inner][columns][rows] = x[outer][inner][rows][columns]. A unit of work is one block of a matrix. */
#include "kernels/transpose/square.h"

typedef struct {
    const float *x;
    float *y;
    rl_size inner, rows, columns, row_block, column_block;
    rl_size x_outer, x_inner, x_step, y_outer, y_inner, y_step;
} rl_f32_transpose_args;

RL_FUNCTION void rl_f32_transpose(const rl_f32_transpose_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(a->inner > 0 && a->rows > 0 && a->columns > 0 && a->row_block > 0 && a->column_block > 0);
    rl_size down = rl_blocks(a->rows, a->row_block), across = rl_blocks(a->columns, a->column_block);
    for (rl_size unit = begin; unit < end; unit++) {
        rl_size matrix = unit / down / across, outer = matrix / a->inner, inner = matrix % a->inner;
        rl_size row = unit % down * a->row_block, column = unit / down % across * a->column_block;
        rl_transpose(a->y + (outer * a->y_outer + inner * a->y_inner + column * a->y_step + row), a->y_step,
                     a->x + (outer * a->x_outer + inner * a->x_inner + row * a->x_step + column), a->x_step,
                     rl_least(a->row_block, a->rows - row), rl_least(a->column_block, a->columns - column));
    }
}
