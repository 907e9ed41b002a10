/* What the 128-bit instruction sets share: they have no masked moves. */
#define RL_LANES 4

typedef float rl_vec __attribute__((vector_size(16)));

RL_INLINE rl_vec rl_splat(float x) { return (rl_vec){x, x, x, x}; }

RL_INLINE rl_vec rl_load_part(const float *from, rl_size count) {
    rl_vec x;
    if (count == RL_LANES) __builtin_memcpy(&x, from, sizeof x);
    else x = (rl_vec){from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
    return x;
}

RL_INLINE void rl_store_part(float *to, rl_vec x, rl_size count) {
    if (count == RL_LANES) {
        __builtin_memcpy(to, &x, sizeof x);
        return;
    }
    to[0] = x[0];
    if (count > 1) to[1] = x[1];
    if (count > 2) to[2] = x[2];
}
