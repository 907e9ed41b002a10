/* A product with few columns, which would leave most of a tile's lanes idle. Here vectors run along the depth.
   A unit of work is RL_DOTTED_ROWS rows of one product. */
#include "kernels/common/epilogue.h"
#include "kernels/common/tile_shapes.h"
#include "kernels/transpose/square.h"

#define RL_DOTTED_ROWS 64 /* Model files count their work in these. */
#define RL_TURNED_DEPTH 32 /* Shorter rows are turned over once, so that no column must join its lanes. */
#define RL_DOTTED_COLUMNS (RL_REGISTERS >= 32 ? 4 : 2)
#define RL_DOTS_TOGETHER (RL_LANES < 4 ? RL_LANES : 4)

/* weights is [batch][column][depth], and the rows of y lie end to end. */
typedef struct {
    const float *x, *weights;
    float *y;
    rl_size rows, columns, depth, x_step, x_batch, weights_batch, y_batch;
    rl_epilogue epilogue;
} rl_f32_row_dots_args;

/* Joins `count` vectors, whose lanes hold parts of `held` totals each, into one. It then holds all of their totals. */
RL_INLINE rl_vec rl_join_totals(rl_vec *parts, int count, int held) {
    RL_UNROLL for (int level = 0; level < 2; level++) {
        const int apart = 1 << level, distance = held << level;
        rl_ints is_second = (rl_lane_numbers() & distance) != 0;
        RL_UNROLL for (int i = 0; i < 4; i += 2 * apart) {
            if (i + apart >= count) continue;
            rl_vec a = parts[i], b = parts[i + apart];
            parts[i] = rl_select(is_second, b, a) + rl_swap_lanes(rl_select(is_second, a, b), distance);
        }
    }
    return parts[0];
}

/* Adds `lanes` of the depth, from `k` on. */
RL_INLINE void rl_add_to_dots(rl_vec sums[][RL_DOTS_TOGETHER], const float *const *rows, const float *const *weights,
                              rl_size k, rl_size lanes, int width) {
    rl_vec w[RL_DOTTED_COLUMNS];
    RL_UNROLL for (int j = 0; j < width; j++) w[j] = rl_load_part(weights[j] + k, lanes);
    RL_UNROLL for (int i = 0; i < RL_DOTS_TOGETHER; i++) {
        rl_vec x = rl_load_part(rows[i] + k, lanes);
        RL_UNROLL for (int j = 0; j < width; j++) sums[j][i] = rl_fma(x, w[j], sums[j][i]);
    }
}

/* Each lane gets the dot product of one of `rows` rows. Up to `width` of the columns that are `left` share the loads
   of those, and this returns how many did. */
RL_INLINE rl_size rl_dots_of_rows(rl_vec *dots, const float *x, rl_size step, rl_size rows, const float *weights,
                                  rl_size depth, rl_size left, int width) {
    rl_vec groups[RL_DOTTED_COLUMNS][RL_LANES / RL_DOTS_TOGETHER];
    const rl_size columns = rl_least(left, width);
    const float *own[RL_DOTTED_COLUMNS];
    RL_UNROLL for (int j = 0; j < width; j++) own[j] = weights + rl_least(j, columns - 1) * depth;
    for (rl_size group = 0, row = 0; row < RL_LANES; group++, row += RL_DOTS_TOGETHER) {
        rl_vec sums[RL_DOTTED_COLUMNS][RL_DOTS_TOGETHER];
        const float *from[RL_DOTS_TOGETHER];
        RL_UNROLL for (int i = 0; i < RL_DOTS_TOGETHER; i++) {
            from[i] = x + rl_least(row + i, rows - 1) * step;
            RL_UNROLL for (int j = 0; j < width; j++) sums[j][i] = rl_splat(0);
        }
        rl_size k = 0;
        for (; k + RL_LANES <= depth; k += RL_LANES) rl_add_to_dots(sums, from, own, k, RL_LANES, width);
        if (k < depth) rl_add_to_dots(sums, from, own, k, depth - k, width);
        RL_UNROLL for (int j = 0; j < width; j++) groups[j][group] = rl_join_totals(sums[j], RL_DOTS_TOGETHER, 1);
    }
    for (rl_size j = 0; j < columns; j++)
        dots[j] = rl_join_totals(groups[j], RL_LANES / RL_DOTS_TOGETHER, RL_DOTS_TOGETHER);
    return columns;
}

/* One column's, from rows that lie across the lanes. */
RL_INLINE rl_vec rl_dots_of_turned_rows(const rl_vec *turned, const float *weights, rl_size depth) {
    rl_vec sum = rl_splat(0);
    for (rl_size k = 0; k < depth; k++) sum = rl_fma(turned[k], rl_splat(weights[k]), sum);
    return sum;
}

RL_FUNCTION void rl_f32_row_dots(const rl_f32_row_dots_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(a->rows > 0 && a->columns > 0 && a->depth >= 0);
    const rl_epilogue *e = &a->epilogue;
    const rl_size columns = a->columns, depth = a->depth, blocks = rl_blocks(a->rows, RL_DOTTED_ROWS);
    rl_vec low = rl_splat(rl_real_value(e->low)), high = rl_splat(rl_real_value(e->high));
    const int may_turn = RL_LINKS(RL_TURNED_ROWS_TILE) && columns > 1 && 0 < depth && depth <= RL_TURNED_DEPTH;
    rl_vec turned[RL_TURNED_DEPTH];
    for (rl_size unit = begin; unit < end; unit++) {
        rl_size batch = unit / blocks, first = unit % blocks * RL_DOTTED_ROWS;
        rl_size rows = rl_least(a->rows - first, RL_DOTTED_ROWS), at = batch * a->y_batch + first * columns;
        const float *x = a->x + batch * a->x_batch + first * a->x_step;
        const float *weights = a->weights + batch * a->weights_batch;
        float *y = a->y + at;
        for (rl_size row = 0; row < rows; row += RL_LANES) {
            rl_size count = rl_least(rows - row, RL_LANES);
            const float *from = x + row * a->x_step;
            int is_turned = may_turn && count == RL_LANES;
            if (is_turned) rl_transpose((float *)turned, RL_LANES, from, a->x_step, RL_LANES, depth);
            for (rl_size column = 0, taken = 1; column < columns; column += taken) {
                rl_vec dots[RL_DOTTED_COLUMNS];
                const float *own = weights + column * depth;
                const rl_size left = columns - column;
                if (is_turned)
                    dots[0] = rl_dots_of_turned_rows(turned, own, depth);
                else if (RL_LINKS(RL_SEVERAL_DOTS_TILE) && left > 1)
                    taken = rl_dots_of_rows(dots, from, a->x_step, count, own, depth, left, RL_DOTTED_COLUMNS);
                else
                    taken = rl_dots_of_rows(dots, from, a->x_step, count, own, depth, 1, 1);
                for (rl_size j = column; j < column + taken; j++) {
                    float totals[RL_LANES];
                    rl_store(totals, e->bias ? dots[j - column] + e->bias[batch * columns + j] : dots[j - column]);
                    for (rl_size i = 0; i < count; i++) y[(row + i) * columns + j] = totals[i];
                }
            }
        }
        for (rl_size i = 0; i < rows * columns; i += RL_LANES) {
            rl_size lanes = rl_least(rows * columns - i, RL_LANES);
            rl_vec sum = rl_load_part(y + i, lanes);
            if (e->residual) sum += rl_load_part(e->residual + at + i, lanes);
            rl_store_part(y + i, rl_clamp(sum, low, high), lanes);
        }
        rl_activate(e, y, 1, rows * columns, 0);
    }
}
