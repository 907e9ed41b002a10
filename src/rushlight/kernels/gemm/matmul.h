/* Linear layers, 1x1 convolutions and batched matrix products. */
#include "kernels/gemm/gemm.h"

typedef struct {
    rl_gemm gemm;
} rl_f32_matmul_args;

RL_FUNCTION void rl_f32_matmul(const rl_f32_matmul_args *a, rl_size begin, rl_size end) {
    rl_gemm_blocks(&a->gemm, NULL, NULL, begin, end);
}
