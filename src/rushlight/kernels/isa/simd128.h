/* WebAssembly's vectors of 4 floats. Tiles fit the 16 registers that x86-64 gives an engine.
   vector.h states what each function must do. */
#include "kernels/isa/four_lanes.h"

#define RL_SIMD128 1
#define RL_MULTIPLIES_HALVES 1
#define RL_REGISTERS 16
#define RL_TILE_ROWS 5
#define RL_TILE_VECTORS 2
#define RL_UNROLLED 1 /* The compiler would keep the operands of all steps alive at once, and the engine spill them. */

#if defined(__wasm_relaxed_simd__)
/* Relaxed SIMD leaves it to the engine whether a dot product's second bytes are signed, as Arm's are, or unsigned, as
   x86's are. An engine always chooses alike, so one product tells: 255 times -1. */
RL_INLINE int32_t rl_engines_product(void) {
    return wasm_i32x4_relaxed_dot_i8x16_i7x16_add(wasm_i32x4_splat(255), wasm_i32x4_splat(255), wasm_i32x4_splat(0))[0];
}

/* V8 11 loses the sums of a dot product whose operands all come straight from memory, until it compiles it again. */
RL_FUNCTION int rl_keeps_sums(void) {
    static const volatile v128_t operands[] = {{3}, {5}, {1000}};
    return wasm_i32x4_relaxed_dot_i8x16_i7x16_add(operands[0], operands[1], operands[2])[0] == 1015;
}

#define RL_CPU_CAN_RUN ((rl_engines_product() == 1 || rl_engines_product() == -255) && rl_keeps_sums())
#define RL_DOT_BIAS (rl_engines_product() == 1 ? 128 : 0)
#define RL_PAIRED_DOT(sums, x, w) wasm_i32x4_relaxed_dot_i8x16_i7x16_add(w, (x) ^ wasm_u8x16_splat(RL_DOT_BIAS), sums)

RL_INLINE rl_vec rl_fma(rl_vec a, rl_vec b, rl_vec c) {
    return (rl_vec)wasm_f32x4_relaxed_madd((v128_t)a, (v128_t)b, (v128_t)c);
}
#else
#define RL_CPU_CAN_RUN 1

RL_INLINE rl_vec rl_fma(rl_vec a, rl_vec b, rl_vec c) { return a * b + c; }
#endif

RL_INLINE rl_vec rl_min(rl_vec a, rl_vec b) { return (rl_vec)wasm_f32x4_pmin((v128_t)b, (v128_t)a); }
RL_INLINE rl_vec rl_max(rl_vec a, rl_vec b) { return (rl_vec)wasm_f32x4_pmax((v128_t)b, (v128_t)a); }
RL_INLINE rl_vec rl_sqrt(rl_vec x) { return (rl_vec)wasm_f32x4_sqrt((v128_t)x); }
