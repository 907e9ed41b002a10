/* SSE2, which every x86-64 has: 16 registers of 4 floats, and no FMA. vector.h states what each function must do. */
#include "kernels/isa/four_lanes.h"

#define RL_SSE2 1
#define RL_MULTIPLIES_HALVES 1
#define RL_REGISTERS 16
#define RL_TILE_ROWS 5
#define RL_TILE_VECTORS 2

RL_INLINE rl_vec rl_fma(rl_vec a, rl_vec b, rl_vec c) { return a * b + c; }
RL_INLINE rl_vec rl_min(rl_vec a, rl_vec b) { return _mm_min_ps(a, b); }
RL_INLINE rl_vec rl_max(rl_vec a, rl_vec b) { return _mm_max_ps(a, b); }
RL_INLINE rl_vec rl_sqrt(rl_vec x) { return _mm_sqrt_ps(x); }
