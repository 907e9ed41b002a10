/* AVX-512: 32 registers of 16 floats. vector.h states what each function must do. */
#define RL_F_DQ_BW_VL (1u << 16 | 1u << 17 | 1u << 30 | 1u << 31)
#define RL_CAN_RUN_AVX512 (rl_has_avx2(0xe6) && rl_cpuid_has(7, 0, RL_EBX, RL_F_DQ_BW_VL))
#define RL_AVX512 1
#define RL_MULTIPLIES_HALVES 1
#define RL_HAS_MASKS 1
#define RL_LANES 16
#define RL_REGISTERS 32
#define RL_TILE_ROWS 6
#define RL_TILE_VECTORS 4

typedef float rl_vec __attribute__((vector_size(64)));

RL_INLINE rl_vec rl_splat(float x) { return _mm512_set1_ps(x); }
RL_INLINE rl_vec rl_fma(rl_vec a, rl_vec b, rl_vec c) { return _mm512_fmadd_ps(a, b, c); }
RL_INLINE rl_vec rl_min(rl_vec a, rl_vec b) { return _mm512_min_ps(a, b); }
RL_INLINE rl_vec rl_max(rl_vec a, rl_vec b) { return _mm512_max_ps(a, b); }
RL_INLINE rl_vec rl_sqrt(rl_vec x) { return _mm512_sqrt_ps(x); }

RL_INLINE __mmask16 rl_lane_bits(rl_size count) { return (__mmask16)((1u << count) - 1); }

RL_INLINE rl_vec rl_load_part(const float *from, rl_size count) {
    return _mm512_maskz_loadu_ps(rl_lane_bits(count), from);
}

RL_INLINE void rl_store_part(float *to, rl_vec x, rl_size count) {
    _mm512_mask_storeu_ps(to, rl_lane_bits(count), x);
}
