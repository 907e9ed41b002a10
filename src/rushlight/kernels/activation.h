/* The model's own activations, of which there are RL_ACTIVATIONS. This function is generated. */
RL_INLINE rl_vec rl_activation(rl_size which, rl_vec x);

/* Each activation has a loop of its own, with no branch in it and its constants in registers. */
RL_FUNCTION void rl_activate_vectors(rl_size which, float *y, rl_size rows, rl_size columns, rl_size step) {
    RL_UNROLL for (int known = 1; known <= RL_ACTIVATIONS; known++) {
        for (; which == known && rows > 0; rows--, y += step) {
            for (rl_size i = 0; i < columns; i += RL_LANES) rl_store(y + i, rl_activation(known, rl_load(y + i)));
        }
    }
}

RL_FUNCTION void rl_activate_rows(rl_size which, float *y, rl_size rows, rl_size columns, rl_size step) {
    if (step == columns) columns *= rows, rows = 1;
    rl_size whole = columns & -RL_LANES;
    rl_activate_vectors(which, y, rows, whole, step);
    for (; whole < columns && rows > 0; rows--, y += step) {
        float last[RL_LANES];
        rl_store(last, rl_load_part(y + whole, columns - whole));
        rl_activate_vectors(which, last, 1, RL_LANES, 0);
        rl_store_part(y + whole, rl_load(last), columns - whole);
    }
}
