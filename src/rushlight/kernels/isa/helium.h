/* A microcontroller with Helium: 8 registers of 4 floats. vector.h states what each function must do. */
#include "kernels/isa/square_root.h"

#define RL_HELIUM 1
#define RL_COMPACT 1
#define RL_LANES 4
#define RL_REGISTERS 8
#define RL_TILE_ROWS 4
#define RL_TILE_VECTORS 1

typedef float rl_vec __attribute__((vector_size(16)));

RL_INLINE rl_vec rl_splat(float x) { return (rl_vec){x, x, x, x}; }
RL_INLINE rl_vec rl_fma(rl_vec a, rl_vec b, rl_vec c) { return vfmaq_f32(c, a, b); }
RL_INLINE rl_vec rl_min(rl_vec a, rl_vec b) { return vpselq_f32(a, b, vcmpgtq_f32(b, a)); }
RL_INLINE rl_vec rl_max(rl_vec a, rl_vec b) { return vpselq_f32(a, b, vcmpgtq_f32(a, b)); }

RL_INLINE rl_vec rl_sqrt(rl_vec x) {
    RL_UNROLL for (int lane = 0; lane < RL_LANES; lane++) x[lane] = rl_square_root(x[lane]);
    return x;
}

RL_INLINE rl_vec rl_load_part(const float *from, rl_size count) {
    return __builtin_constant_p(count) && count == RL_LANES ? vldrwq_f32(from) : vldrwq_z_f32(from, vctp32q(count));
}

RL_INLINE void rl_store_part(float *to, rl_vec x, rl_size count) {
    if (__builtin_constant_p(count) && count == RL_LANES) vstrwq_f32(to, x);
    else vstrwq_p_f32(to, x, vctp32q(count));
}
