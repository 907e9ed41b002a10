/* AVX2 with FMA: 16 registers of 8 floats. vector.h states what each function must do. */
#define RL_CAN_RUN_AVX2 rl_has_avx2(0x06)
#define RL_AVX2 1
#define RL_MULTIPLIES_HALVES 1
#define RL_HAS_MASKS 1
#define RL_AVOIDS_MASKS 1
#define RL_LANES 8
#define RL_REGISTERS 16
#define RL_TILE_ROWS 6
#define RL_TILE_VECTORS 2

typedef float rl_vec __attribute__((vector_size(32)));

RL_INLINE rl_vec rl_splat(float x) { return _mm256_set1_ps(x); }
RL_INLINE rl_vec rl_fma(rl_vec a, rl_vec b, rl_vec c) { return _mm256_fmadd_ps(a, b, c); }
RL_INLINE rl_vec rl_min(rl_vec a, rl_vec b) { return _mm256_min_ps(a, b); }
RL_INLINE rl_vec rl_max(rl_vec a, rl_vec b) { return _mm256_max_ps(a, b); }
RL_INLINE rl_vec rl_sqrt(rl_vec x) { return _mm256_sqrt_ps(x); }

RL_INLINE __m256i rl_lane_bits(rl_size count) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

/* Masked moves are slow on some cores, so whole vectors avoid them. */
RL_INLINE rl_vec rl_load_part(const float *from, rl_size count) {
    return count == RL_LANES ? _mm256_loadu_ps(from) : _mm256_maskload_ps(from, rl_lane_bits(count));
}

RL_INLINE void rl_store_part(float *to, rl_vec x, rl_size count) {
    if (count == RL_LANES) _mm256_storeu_ps(to, x);
    else _mm256_maskstore_ps(to, rl_lane_bits(count), x);
}
