/* Computes a linear layer in place of the runtime's kernel. It is both C and C++. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rushlight.h"

static float real(rl_real word) {
    uint32_t bits = (uint32_t)word;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static int matmul(void *calls, const rushlight_call *call) {
    const rl_gemm *g = &((const rl_f32_matmul_args *)call->arguments)->gemm;
    const rl_epilogue *e = &g->epilogue;
    if (e->activation || e->residual || g->y_batch) return rushlight_BAD_KERNEL;
    for (rl_size row = 0; row < g->rows; row++) {
        for (rl_size column = 0; column < g->columns; column++) {
            const float *weights = g->weights + column / 16 * 16 * g->depth + column % 16;
            float sum = e->bias ? e->bias[column] : 0;
            for (rl_size k = 0; k < g->depth; k++) sum += g->x[row * g->x_step + k] * weights[16 * k];
            sum = sum < real(e->low) ? real(e->low) : sum;
            g->y[row * g->y_step + column] = sum > real(e->high) ? real(e->high) : sum;
        }
    }
    return ++*(int *)calls, rushlight_OK;
}

int main(void) {
    static int64_t file[4096];
    size_t file_bytes = fread(file, 1, sizeof file, fopen("linear", "rb")), memory_bytes;
    float x[35], y[100];
    for (int i = 0; i < 35; i++) x[i] = (float)i / 8 - 2;
    rushlight_tensor in = {x, sizeof x, rushlight_FLOAT32, 2, {5, 7}}, out = {y, sizeof y, 0, 0, {0}};
    int calls = 0;
    const rushlight_kernel kernel = {"rl_f32_matmul", "CPU", matmul, &calls};
    rushlight_context context;
    if (rushlight_memory_bytes(file, file_bytes, &memory_bytes) ||
        rushlight_init(&context, file, file_bytes, malloc(memory_bytes), memory_bytes) ||
        rushlight_use_kernels(&context, &kernel, 1) || rushlight_run(&context, "forward", &in, 1, &out, 1)) {
        return 1;
    }
    printf("%d\n", calls);
    for (int i = 0; i < 100; i++) printf("%.9g\n", y[i]);
    return 0;
}
