/* NEON on 32-bit Arm: 16 registers of 4 floats, and no FMA. vector.h states what each function must do. */
#include "kernels/isa/four_lanes.h"
#include "kernels/isa/square_root.h"

#define RL_NEON 1
#define RL_REGISTERS 16
#define RL_TILE_ROWS 4
#define RL_TILE_VECTORS 2

RL_INLINE rl_vec rl_fma(rl_vec a, rl_vec b, rl_vec c) { return vmlaq_f32(c, a, b); }
RL_INLINE rl_vec rl_min(rl_vec a, rl_vec b) { return vminq_f32(a, b); }
RL_INLINE rl_vec rl_max(rl_vec a, rl_vec b) { return vmaxq_f32(a, b); }

RL_INLINE rl_vec rl_sqrt(rl_vec x) {
    RL_UNROLL for (int lane = 0; lane < RL_LANES; lane++) x[lane] = rl_square_root(x[lane]);
    return x;
}
