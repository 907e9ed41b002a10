/* Convolution as a matrix product whose rows are output pixels, and whose batch is the groups. */
#include "kernels/gemm/gemm.h"

typedef struct {
    rl_gemm gemm;
    rl_window window;
    const float *zeros; /* `depth` of them, read in place of padding */
} rl_f32_convolution_args;

RL_FUNCTION void rl_f32_convolution(const rl_f32_convolution_args *a, rl_size begin, rl_size end) {
    rl_gemm_blocks(&a->gemm, &a->window, a->zeros, begin, end);
}
