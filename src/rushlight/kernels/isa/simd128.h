/* WebAssembly's vectors of 4 floats. Tiles fit the 16 registers that x86-64 gives an engine, and there is no FMA.
   vector.h states what each function must do. */
#include "kernels/isa/four_lanes.h"

#define RL_SIMD128 1
#define RL_MULTIPLIES_HALVES 1
#define RL_REGISTERS 16
#define RL_TILE_ROWS 5
#define RL_TILE_VECTORS 2
#define RL_UNROLLED 1 /* The compiler would keep the operands of all steps alive at once, and the engine spill them. */

RL_INLINE rl_vec rl_fma(rl_vec a, rl_vec b, rl_vec c) { return a * b + c; }
RL_INLINE rl_vec rl_min(rl_vec a, rl_vec b) { return (rl_vec)wasm_f32x4_pmin((v128_t)b, (v128_t)a); }
RL_INLINE rl_vec rl_max(rl_vec a, rl_vec b) { return (rl_vec)wasm_f32x4_pmax((v128_t)b, (v128_t)a); }
RL_INLINE rl_vec rl_sqrt(rl_vec x) { return (rl_vec)wasm_f32x4_sqrt((v128_t)x); }
