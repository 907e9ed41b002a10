/* Runs bound.model, which computes relu(x) and has the application add a number to it. */
#include <stdio.h>

#include "rushlight.h"

static _Alignas(64) char file[16384], memory[65536];

static int add_amount(void *user, const rushlight_call *call) {
    (void)user;
    if (call->input_count != 3 || call->inputs[1].data || call->inputs[2].dtype != rushlight_FLOAT64) return -1;
    float *x = call->inputs[0].data, *y = call->outputs[0].data, amount = (float)*(double *)call->inputs[2].data;
    for (size_t i = 0; i < call->inputs[0].shape[0]; i++) y[i] = x[i] + amount;
    return rushlight_OK;
}

int main(void) {
    const rushlight_kernel kernel = {"bound", "CPU", add_amount, NULL};
    float x[4] = {-2, 0, 1, 3}, y[4];
    rushlight_tensor in = {x, sizeof x, rushlight_FLOAT32, 1, {4}}, out = {y, sizeof y, 0, 0, {0}};
    rushlight_context context;
    size_t bytes = fread(file, 1, sizeof file, fopen("bound.model", "rb"));
    if (rushlight_init(&context, file, bytes, memory, sizeof memory)) return 1;
    if (rushlight_use_kernels(&context, &kernel, 1)) return 2;
    if (rushlight_run(&context, "forward", &in, 1, &out, 1)) return 3;
    printf("%g %g %g %g\n", y[0], y[1], y[2], y[3]);
}
