/* Turns a matrix over, a square of whole vectors at a time. */

#define RL_TURNED_AHEAD 32 /* floats. The processor cannot follow so many rows by itself. */

/* Exchanges the lanes of `upper` that have the bit `distance` in their number for those of `lower` that lack it. */
RL_INLINE void rl_cross_lanes(rl_vec *upper, rl_vec *lower, int distance) {
    rl_vec a = *upper, b = *lower, first = a, second = b;
    RL_UNROLL for (int lane = 0; lane < RL_LANES; lane++) {
        first[lane] = lane & distance ? b[lane ^ distance] : a[lane];
        second[lane] = lane & distance ? b[lane] : a[lane ^ distance];
    }
    *upper = rl_as_computed(first), *lower = rl_as_computed(second);
}

/* Of at most RL_LANES rows and columns. So many lanes of each result are `stored`. */
RL_INLINE void rl_transpose_square(float *to, rl_size to_step, const float *from, rl_size from_step, rl_size rows,
                                   rl_size columns, rl_size stored) {
    rl_vec x[RL_LANES];
    RL_UNROLL for (int i = 0; i < RL_LANES; i++) {
        x[i] = rl_load_part(from, columns);
        rl_fetch(from, RL_TURNED_AHEAD);
        if (i + 1 < rows) from += from_step;
        RL_KEEP_IN_REGISTER(from); /* Clang would keep an offset and a flag for each row, on the stack. */
        RL_KEEP_IN_REGISTER(rows);
    }
    RL_UNROLL for (int distance = RL_LANES / 2; distance; distance /= 2) {
        RL_UNROLL for (int i = 0; i < RL_LANES; i++) {
            if (!(i & distance)) rl_cross_lanes(x + i, x + (i | distance), distance);
        }
    }
    RL_UNROLL for (int i = 0; i < RL_LANES; i++) {
        rl_store_part(to, x[i], stored);
        if (i + 1 == columns) break;
        to += to_step;
        RL_KEEP_IN_REGISTER(to);
    }
}

/* to[columns][rows] = from[rows][columns]. Storing part of a vector is slow on some cores. So the last squares step
   back, and short rows that lie end to end are stored whole: the next overwrites the excess. */
RL_FUNCTION void rl_transpose(float *to, rl_size to_step, const float *from, rl_size from_step, rl_size rows,
                              rl_size columns) {
    const rl_size height = rl_least(rows, RL_LANES), width = rl_least(columns, RL_LANES);
    for (rl_size j = 0; j < columns; j += RL_LANES) {
        j = rl_least(j, columns - width);
        rl_size stored = to_step == rows && j + 2 * RL_LANES <= columns ? RL_LANES : height;
        for (rl_size i = 0; i < rows; i += RL_LANES) {
            i = rl_least(i, rows - height);
            rl_transpose_square(to + j * to_step + i, to_step, from + i * from_step + j, from_step, height, width,
                                stored);
        }
    }
}
