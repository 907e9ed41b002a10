/* Turns a matrix over, a square of whole vectors at a time. */

/* Exchanges the lanes of `upper` that have the bit `distance` in their number for those of `lower` that lack it. */
RL_INLINE void rl_cross_lanes(rl_vec *upper, rl_vec *lower, int distance) {
    rl_vec a = *upper, b = *lower, first = a, second = b;
    RL_UNROLL for (int lane = 0; lane < RL_LANES; lane++) {
        first[lane] = lane & distance ? b[lane ^ distance] : a[lane];
        second[lane] = lane & distance ? b[lane] : a[lane ^ distance];
    }
    *upper = rl_as_computed(first), *lower = rl_as_computed(second);
}

/* Of at most RL_LANES rows and columns. */
RL_INLINE void rl_transpose_square(float *to, rl_size to_step, const float *from, rl_size from_step, rl_size rows,
                                   rl_size columns) {
    rl_vec x[RL_LANES];
    RL_UNROLL for (int i = 0; i < RL_LANES; i++) {
        x[i] = rl_load_part(from, columns);
        if (i + 1 < rows) from += from_step;
    }
    RL_UNROLL for (int distance = RL_LANES / 2; distance; distance /= 2) {
        RL_UNROLL for (int i = 0; i < RL_LANES; i++) {
            if (!(i & distance)) rl_cross_lanes(x + i, x + (i | distance), distance);
        }
    }
    RL_UNROLL for (int i = 0; i < RL_LANES; i++) {
        if (i < columns) rl_store_part(to + i * to_step, x[i], rows);
    }
}

/* to[columns][rows] = from[rows][columns] */
RL_FUNCTION void rl_transpose(float *to, rl_size to_step, const float *from, rl_size from_step, rl_size rows,
                              rl_size columns) {
    for (rl_size j = 0; j < columns; j += RL_LANES) {
        for (rl_size i = 0; i < rows; i += RL_LANES) {
            rl_transpose_square(to + j * to_step + i, to_step, from + i * from_step + j, from_step,
                                rl_least(rows - i, RL_LANES), rl_least(columns - j, RL_LANES));
        }
    }
}
