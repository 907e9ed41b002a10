/* Any processor: the compiler maps four lanes to what it has. vector.h states what each function must do. */
#include "kernels/isa/four_lanes.h"
#include "kernels/isa/square_root.h"

#define RL_REGISTERS 16
#define RL_TILE_ROWS 5
#define RL_TILE_VECTORS 2

RL_INLINE rl_vec rl_fma(rl_vec a, rl_vec b, rl_vec c) { return a * b + c; }

RL_INLINE rl_vec rl_min(rl_vec a, rl_vec b) {
    __typeof__(a < b) take_a = a < b;
    return (rl_vec)((take_a & (__typeof__(take_a))a) | (~take_a & (__typeof__(take_a))b));
}

RL_INLINE rl_vec rl_max(rl_vec a, rl_vec b) {
    __typeof__(a > b) take_a = a > b;
    return (rl_vec)((take_a & (__typeof__(take_a))a) | (~take_a & (__typeof__(take_a))b));
}

RL_INLINE rl_vec rl_sqrt(rl_vec x) {
    for (int lane = 0; lane < RL_LANES; lane++) x[lane] = rl_square_root(x[lane]);
    return x;
}
