/* The model's own activations, of which there are RL_ACTIVATIONS. This function is generated. */
RL_INLINE rl_vec rl_activation(rl_size which, rl_vec x);

RL_FUNCTION void rl_activate_rows(rl_size which, float *y, rl_size rows, rl_size columns, rl_size step) {
    for (rl_size row = 0; row < rows; row++, y += step) {
        for (rl_size column = 0; column < columns; column += RL_LANES) {
            rl_size lanes = rl_least(columns - column, RL_LANES);
            rl_store_part(y + column, rl_activation(which, rl_load_part(y + column, lanes)), lanes);
        }
    }
}
