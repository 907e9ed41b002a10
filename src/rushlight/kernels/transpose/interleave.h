/* A transpose of two to four rows, as from an image's colour planes to its pixels, or in a pixel shuffle:
   y[outer][middle][inner][columns][rows] = x[outer][middle][inner][rows][columns], with no gaps in a matrix of y.
   A unit of work is RL_INTERLEAVED_COLUMNS columns of one matrix. */
#include "kernels/common/lanes.h"

#define RL_INTERLEAVED_COLUMNS 1024 /* Model files count their work in these. */
#define RL_MOST_INTERLEAVED 4

typedef struct {
    const float *x;
    float *y;
    rl_size middle, inner, rows, columns;
    rl_size x_outer, x_middle, x_inner, x_step, y_outer, y_middle, y_inner;
} rl_f32_interleave_args;

/* Where each lane of each result is among the lanes of all four rows. */
RL_INLINE void rl_find_interleaved_places(rl_ints *places, rl_size rows) {
    for (int i = 0, row = 0, column = 0; i < rows * RL_LANES; i++) {
        places[i / RL_LANES][i % RL_LANES] = row * RL_LANES + column;
        if (++row == rows) row = 0, column++;
    }
}

RL_INLINE rl_vec rl_interleaved_lanes(rl_vec first, rl_vec second, rl_vec third, rl_vec fourth, rl_size rows,
                                      rl_ints places) {
    rl_ints place = places & (2 * RL_LANES - 1);
    rl_vec found = rl_look_up_lanes(first, second, place);
    return rows > 2 ? rl_select(places < 2 * RL_LANES, found, rl_look_up_lanes(third, fourth, place)) : found;
}

RL_INLINE void rl_interleave(float *y, const float *x, rl_size step, rl_size rows, rl_size lanes,
                             const rl_ints *places) {
    rl_vec first = rl_load_part(x, lanes), second = rl_load_part(x + step, lanes), third = first, fourth = first;
    if (rows > 2) third = rl_load_part(x + 2 * step, lanes), fourth = rl_load_part(x + (rows - 1) * step, lanes);
    for (rl_size left = rows * lanes; left > 0; left -= RL_LANES, y += RL_LANES, places++)
        rl_store_part(y, rl_interleaved_lanes(first, second, third, fourth, rows, *places), rl_least(left, RL_LANES));
}

RL_FUNCTION void rl_f32_interleave(const rl_f32_interleave_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(a->middle > 0 && a->inner > 0 && a->columns > 0 && a->rows >= 2 && a->rows <= RL_MOST_INTERLEAVED);
    rl_size rows = a->rows, step = a->x_step, blocks = rl_blocks(a->columns, RL_INTERLEAVED_COLUMNS);
    rl_ints places[RL_MOST_INTERLEAVED];
    rl_find_interleaved_places(places, rows);
    rl_size block = begin % blocks, inner = begin / blocks % a->inner, matrices = begin / blocks / a->inner;
    for (rl_size middle = matrices % a->middle, outer = matrices / a->middle; begin < end; begin++) {
        const float *x = a->x + (outer * a->x_outer + middle * a->x_middle + inner * a->x_inner);
        float *y = a->y + (outer * a->y_outer + middle * a->y_middle + inner * a->y_inner);
        rl_size i = block * RL_INTERLEAVED_COLUMNS, last = i + rl_least(a->columns - i, RL_INTERLEAVED_COLUMNS);
        for (rl_size first = i; rows == 2 && last - first >= RL_LANES && i < last; i += RL_LANES) {
            i = rl_least(i, last - RL_LANES);
            rl_vec even = rl_load(x + i), odd = rl_load(x + step + i);
            rl_store(y + 2 * i, rl_zip_lanes(even, odd, 0)), rl_store(y + 2 * i + RL_LANES, rl_zip_lanes(even, odd, 1));
        }
        for (; i < last; i += RL_LANES)
            rl_interleave(y + i * rows, x + i, step, rows, rl_least(last - i, RL_LANES), places);
        if (++block == blocks) block = 0, inner++;
        if (inner == a->inner) inner = 0, middle++;
        if (middle == a->middle) middle = 0, outer++;
    }
}
