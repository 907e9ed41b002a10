/* Loops that run as fast as one core can. The instruction set's header and vector.h come first. */
#define RL_CHAINS 12 /* enough to fill the multipliers' pipelines, and few enough for 16 registers */

/* Returns how many floating-point operations it did. */
int64_t rl_multiply_add(float *floats, int64_t turns) {
    rl_vec sums[RL_CHAINS], factor = rl_load(floats);
    RL_UNROLL for (int i = 0; i < RL_CHAINS; i++) sums[i] = rl_load(floats + i);
    for (int64_t turn = 0; turn < turns; turn++) {
        RL_UNROLL for (int i = 0; i < RL_CHAINS; i++) sums[i] = rl_fma(sums[i], factor, factor);
    }
    RL_UNROLL for (int i = 0; i < RL_CHAINS; i++) rl_store(floats + i, sums[i]);
    return turns * RL_CHAINS * RL_LANES * 2;
}

/* Returns how many bytes it read. */
int64_t rl_read(float *floats, int64_t count, int64_t turns) {
    rl_vec sums[8] = {{0}};
    for (int64_t turn = 0; turn < turns; turn++) {
        for (int64_t at = 0; at < count; at += 8 * RL_LANES) {
            RL_UNROLL for (int i = 0; i < 8; i++) sums[i] += rl_load(floats + at + i * RL_LANES);
        }
    }
    RL_UNROLL for (int i = 0; i < 8; i++) rl_store(floats + i, sums[i]);
    return turns * count * (int64_t)sizeof(float);
}
