/* NEON on AArch64: 32 registers of 4 floats. vector.h states what each function must do. */
#include "kernels/isa/four_lanes.h"

#define RL_NEON 1
#define RL_MULTIPLIES_BY_LANE 1
#define RL_REGISTERS 32
#define RL_TILE_ROWS 5
#define RL_TILE_VECTORS 4

RL_INLINE rl_vec rl_fma(rl_vec a, rl_vec b, rl_vec c) { return vfmaq_f32(c, a, b); }
RL_INLINE rl_vec rl_min(rl_vec a, rl_vec b) { return vminq_f32(a, b); }
RL_INLINE rl_vec rl_max(rl_vec a, rl_vec b) { return vmaxq_f32(a, b); }
RL_INLINE rl_vec rl_sqrt(rl_vec x) { return vsqrtq_f32(x); }
