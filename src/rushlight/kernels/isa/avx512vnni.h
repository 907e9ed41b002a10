/* AVX-512 with dot products of bytes, which only the quantized kernels use. */
#include "kernels/isa/avx512.h"

#define RL_CAN_RUN_AVX512VNNI (RL_CAN_RUN_AVX512 && rl_cpuid_has(7, 0, RL_ECX, 1u << 11))
#define RL_DOT(sums, x, w) _mm512_dpbusd_epi32((__m512i)(sums), (__m512i)(x), (__m512i)(w))
