/* Mixes each block of a row by the Hadamard matrix, which is its own inverse. That spreads an outlier over its block,
   so that a row's one scale suits all of it. y is dense, and a unit of work is one row. */
#define RL_HADAMARD_BLOCK 64

typedef struct {
    const float *x;
    float *y;
    rl_size blocks, x_step;
} rl_f32_hadamard_args;

RL_FUNCTION void rl_f32_hadamard(const rl_f32_hadamard_args *a, rl_size begin, rl_size end) {
    enum { VECTORS = RL_HADAMARD_BLOCK / RL_LANES };
    for (rl_size row = begin; row < end; row++) {
        for (rl_size block = 0; block < a->blocks; block++) {
            const float *x = a->x + row * a->x_step + block * RL_HADAMARD_BLOCK;
            rl_vec v[VECTORS];
            for (int i = 0; i < VECTORS; i++) {
                v[i] = rl_load(x + i * RL_LANES) * 0.125f;
                RL_UNROLL for (int distance = 1; distance < RL_LANES; distance *= 2) {
                    rl_ints signs = ((rl_lane_numbers() & distance) != 0) & INT32_MIN;
                    v[i] = rl_swap_lanes(v[i], distance) + (rl_vec)((rl_ints)v[i] ^ signs);
                }
            }
            for (int distance = 1; distance < VECTORS; distance *= 2) {
                for (int pair = 0; pair < VECTORS / 2; pair++) {
                    int i = pair + (pair & -distance);
                    rl_vec first = v[i], second = v[i + distance];
                    v[i] = first + second, v[i + distance] = first - second;
                }
            }
            float *y = a->y + (row * a->blocks + block) * RL_HADAMARD_BLOCK;
            for (int i = 0; i < VECTORS; i++) rl_store(y + i * RL_LANES, v[i]);
        }
    }
}
