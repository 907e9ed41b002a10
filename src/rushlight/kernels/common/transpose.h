/* Turns a matrix over, four rows by four columns at a time. */
typedef float rl_four __attribute__((vector_size(16)));

RL_INLINE void rl_transpose_block(float *to, rl_size to_step, const float *from, rl_size from_step) {
    rl_four in[4], pairs[4], out[4];
    RL_UNROLL for (int i = 0; i < 4; i++) __builtin_memcpy(in + i, from + i * from_step, sizeof *in);
    RL_UNROLL for (int i = 0; i < 4; i++) {
        const rl_four upper = in[i & 2], lower = in[(i & 2) + 1];
        const int first = i % 2 * 2;
        pairs[i] = (rl_four){upper[first], lower[first], upper[first + 1], lower[first + 1]};
    }
    RL_UNROLL for (int i = 0; i < 4; i++) {
        const rl_four upper = pairs[i / 2], lower = pairs[i / 2 + 2];
        const int first = i % 2 * 2;
        out[i] = (rl_four){upper[first], upper[first + 1], lower[first], lower[first + 1]};
        __builtin_memcpy(to + i * to_step, out + i, sizeof *out);
    }
}

/* to[columns][rows] = from[rows][columns] */
RL_FUNCTION void rl_transpose(float *to, rl_size to_step, const float *from, rl_size from_step, rl_size rows,
                              rl_size columns) {
    rl_size whole_rows = rows & ~3, whole_columns = columns & ~3;
    for (rl_size j = 0; j < whole_columns; j += 4) {
        for (rl_size i = 0; i < whole_rows; i += 4) {
            rl_transpose_block(to + j * to_step + i, to_step, from + i * from_step + j, from_step);
        }
    }
    for (rl_size i = 0; i < rows; i++) {
        for (rl_size j = i < whole_rows ? whole_columns : 0; j < columns; j++)
            to[j * to_step + i] = from[i * from_step + j];
    }
}
