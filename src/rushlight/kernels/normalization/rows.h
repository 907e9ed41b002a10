/* A short row is mostly waiting for the sum of its lanes. So each pass takes several rows, whose waits overlap. */

typedef union {
    rl_vec all;
    float row[RL_LANES];
} rl_by_row;

/* No more than stay in the first-level cache. */
RL_INLINE rl_size rl_rows_together(rl_size left, rl_size columns) {
    return rl_least(left, columns <= 128 ? RL_LANES : columns <= 1024 ? rl_least(RL_LANES, 2) : 1);
}
