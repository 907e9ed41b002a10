/* What rl_activate_rows knows a function by, or 0 for none. */
typedef rl_size rl_activation_id;

/* What a layer does to its sums before it is done with them: y = activation(clamp(sum + bias + residual)). */
typedef struct {
    const float *bias, *residual; /* either may be null; residual is laid out like y */
    rl_real low, high;
    rl_activation_id activation;
} rl_epilogue;

RL_INLINE void rl_plain_epilogue(rl_epilogue *e) {
    e->bias = e->residual = NULL;
    e->low = rl_real_bits(-RL_INFINITY), e->high = rl_real_bits(RL_INFINITY);
    e->activation = 0;
}

/* A compiled library has it in activation.h, and a shared runtime in runtime/c/activation.h. */
RL_FUNCTION void rl_activate_rows(rl_size which, float *y, rl_size rows, rl_size columns, rl_size step);

RL_INLINE void rl_activate(const rl_epilogue *e, float *y, rl_size rows, rl_size columns, rl_size step) {
    if (RL_ACTIVATIONS && e->activation) rl_activate_rows(e->activation, y, rows, columns, step);
}
