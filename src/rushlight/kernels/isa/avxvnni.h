/* AVX2 with dot products of bytes, as Intel's cores have since Alder Lake. Only the quantized kernels use them. */
#include "kernels/isa/avx2.h"

#define RL_CAN_RUN_AVXVNNI (RL_CAN_RUN_AVX2 && rl_cpuid_has(7, 1, RL_EAX, 1u << 4))
#define RL_DOT(sums, x, w) _mm256_dpbusd_avx_epi32((__m256i)(sums), (__m256i)(x), (__m256i)(w))
