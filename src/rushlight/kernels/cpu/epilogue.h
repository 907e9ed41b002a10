/* What a layer does to its sums before it is done with them: y = activation(clamp(sum + bias + residual)). */
typedef struct {
    const float *bias, *residual; /* either may be null; residual is laid out like y */
    rl_real low, high;
    rl_size activation; /* a case of rl_activation, or 0 for none */
} rl_epilogue;

RL_INLINE void rl_plain_epilogue(rl_epilogue *e) {
    e->bias = e->residual = NULL;
    e->low = rl_real_bits(-RL_INFINITY), e->high = rl_real_bits(RL_INFINITY);
    e->activation = 0;
}

/* The model's own activations: RL_ACTIVATIONS says how many there are, and this function is generated. */
RL_INLINE rl_vec rl_activation(rl_size which, rl_vec x);

RL_FUNCTION void rl_activate_rows(rl_size which, float *y, rl_size rows, rl_size columns, rl_size step) {
    for (rl_size row = 0; row < rows; row++, y += step) {
        for (rl_size column = 0; column < columns; column += RL_LANES) {
            rl_size lanes = rl_least(columns - column, RL_LANES);
            rl_store_part(y + column, rl_activation(which, rl_load_part(y + column, lanes)), lanes);
        }
    }
}

RL_INLINE void rl_activate(const rl_epilogue *e, float *y, rl_size rows, rl_size columns, rl_size step) {
    if (RL_ACTIVATIONS && e->activation) rl_activate_rows(e->activation, y, rows, columns, step);
}
