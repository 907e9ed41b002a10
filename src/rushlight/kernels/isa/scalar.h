/* A microcontroller: 32 registers of one float, no cache, little flash. vector.h states what each function must do. */
#include "kernels/isa/square_root.h"

#if defined(__ARM_FEATURE_DSP) && defined(__thumb2__)
#define RL_DSP 1
#endif
#define RL_COMPACT 1
#define RL_LANES 1
#define RL_REGISTERS 32
#define RL_TILE_ROWS 4
#define RL_TILE_VECTORS 4

typedef float rl_vec __attribute__((vector_size(4)));

RL_INLINE rl_vec rl_splat(float x) { return (rl_vec){x}; }
RL_INLINE rl_vec rl_fma(rl_vec a, rl_vec b, rl_vec c) { return a * b + c; }
RL_INLINE rl_vec rl_min(rl_vec a, rl_vec b) { return a[0] < b[0] ? a : b; }
RL_INLINE rl_vec rl_max(rl_vec a, rl_vec b) { return a[0] > b[0] ? a : b; }
RL_INLINE rl_vec rl_sqrt(rl_vec x) { return rl_splat(rl_square_root(x[0])); }
RL_INLINE rl_vec rl_load_part(const float *from, rl_size count) { return (void)count, rl_splat(*from); }
RL_INLINE void rl_store_part(float *to, rl_vec x, rl_size count) { (void)count, *to = x[0]; }
