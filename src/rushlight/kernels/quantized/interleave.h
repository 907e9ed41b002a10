/* rl_f32_interleave for quantized values. The four bytes of each lane are dealt out to as many words as there are rows,
   and those words are interleaved as floats are. */
#include "kernels/quantized/lanes.h"
#include "kernels/transpose/interleave.h"

typedef struct {
    const uint8_t *x;
    uint8_t *y;
    rl_size middle, inner, rows, columns;
    rl_size x_outer, x_middle, x_inner, x_step, y_outer, y_middle, y_inner;
} rl_int8_interleave_args;

/* One vector of each row. */
RL_INLINE void rl_interleave_bytes(uint8_t *y, const uint8_t *x, rl_size step, int rows, const rl_ints *places) {
    rl_words dealt[RL_MOST_INTERLEAVED] = {{0}};
    RL_UNROLL for (int byte = 0; byte < 4 * rows; byte++) {
        rl_words row = (rl_words)rl_load_ints(x + byte % rows * step);
        dealt[byte / 4] |= (row >> 8 * (byte / rows) & 255) << 8 * (byte % 4);
    }
    rl_vec first = (rl_vec)dealt[0], second = (rl_vec)dealt[1], third = (rl_vec)dealt[2], fourth = (rl_vec)dealt[3];
    for (int i = 0; i < rows; i++, y += sizeof(rl_vec))
        rl_store_ints(y, (rl_ints)rl_interleaved_lanes(first, second, third, fourth, rows, places[i]));
}

RL_FUNCTION void rl_int8_interleave(const rl_int8_interleave_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(a->middle > 0 && a->inner > 0 && a->columns > 0 && a->rows >= 2 && a->rows <= RL_MOST_INTERLEAVED);
    const rl_size rows = a->rows, step = a->x_step, blocks = rl_blocks(a->columns, RL_INTERLEAVED_COLUMNS);
    const rl_size together = sizeof(rl_vec);
    rl_ints places[RL_MOST_INTERLEAVED];
    rl_find_interleaved_places(places, rows);
    for (rl_size unit = begin; unit < end; unit++) {
        rl_size inner = unit / blocks % a->inner, matrices = unit / blocks / a->inner;
        rl_size middle = matrices % a->middle, outer = matrices / a->middle, i = unit % blocks * RL_INTERLEAVED_COLUMNS;
        const uint8_t *x = a->x + (outer * a->x_outer + middle * a->x_middle + inner * a->x_inner);
        uint8_t *y = a->y + (outer * a->y_outer + middle * a->y_middle + inner * a->y_inner);
        const rl_size count = rl_least(a->columns - i, RL_INTERLEAVED_COLUMNS), last = i + count;
        for (; count >= together && i < last; i += together) {
            i = rl_least(i, last - together);
            if (rows == 2) rl_interleave_bytes(y + 2 * i, x + i, step, 2, places);
            else if (rows == 3) rl_interleave_bytes(y + 3 * i, x + i, step, 3, places);
            else rl_interleave_bytes(y + 4 * i, x + i, step, 4, places);
        }
        for (rl_size row = 0; row < rows; row++) {
            for (rl_size column = i; column < last; column++) y[column * rows + row] = x[row * step + column];
        }
    }
}
