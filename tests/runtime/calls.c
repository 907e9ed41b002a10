/* Drives three models at once through the C API. It prints the line of the first expectation that fails. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rushlight.h"

#define EXPECT(condition) \
    if (!(condition)) return printf("line %d\n", __LINE__), 1

static _Alignas(64) char files[3][16384], memory[3][65536];
static rushlight_context contexts[3];
static size_t file_bytes[3];

static int add_amount(void *user, const rushlight_call *call) {
    (void)user;
    if (call->input_count != 3 || call->inputs[1].data || call->inputs[2].dtype != rushlight_FLOAT64) return -1;
    float *x = call->inputs[0].data, *y = call->outputs[0].data, amount = (float)*(double *)call->inputs[2].data;
    for (size_t i = 0; i < call->inputs[0].shape[0]; i++) y[i] = x[i] + amount;
    return rushlight_OK;
}

/* In place of softmax. */
static int sevens(void *user, const rushlight_call *call) {
    const rl_f32_softmax_args *arguments = call->arguments;
    if (*(int *)user == rushlight_OK) arguments->y[0] = 7 * (float)call->work;
    return *(int *)user;
}

int main(void) {
    const char *paths[] = {"softmax", "bound", "picking"}, *name, *backend;
    for (int i = 0; i < 3; i++) {
        file_bytes[i] = fread(files[i], 1, sizeof files[i], fopen(paths[i], "rb"));
        size_t needed;
        EXPECT(rushlight_memory_bytes(files[i], file_bytes[i], &needed) == rushlight_OK && needed < sizeof memory[i]);
        EXPECT(rushlight_init(contexts + i, files[i], file_bytes[i] - 1, memory[i], needed) == rushlight_BAD_MODEL);
        ((char *)files[i])[8]++;
        EXPECT(rushlight_init(contexts + i, files[i], file_bytes[i], memory[i], needed) == rushlight_BAD_VERSION);
        ((char *)files[i])[8]--;
        EXPECT(rushlight_init(contexts + i, files[i], file_bytes[i], memory[i], needed - 1) == rushlight_BAD_MEMORY);
        EXPECT(rushlight_reset(contexts + i) == rushlight_BAD_ARGUMENT);
        EXPECT(rushlight_init(contexts + i, files[i], file_bytes[i], memory[i] + 1, needed) == rushlight_OK);
    }
    rushlight_context *softmax = contexts, *bound = contexts + 1, *picking = contexts + 2;
    float x[9] = {-2, -2, 3, 3}, y[9];
    rushlight_tensor in = {x, sizeof x, rushlight_FLOAT32, 1, {4}}, out = {y, sizeof y, 0, 0, {0}}, largest;

    EXPECT(rushlight_input(picking, "forward", 0, &largest, &name) == rushlight_OK && !strcmp(name, "x"));
    EXPECT(largest.rank == 1 && largest.shape[0] == 8 && largest.bytes == 32);
    EXPECT(rushlight_output(picking, "forward", 1, &largest, NULL) == rushlight_BAD_ARGUMENT);
    EXPECT(rushlight_run(picking, "forward", &in, 1, &out, 1) == rushlight_OK && out.shape[0] == 2 && y[1] == 3);
    EXPECT(rushlight_run(picking, "decode", &in, 1, &out, 1) == rushlight_BAD_ARGUMENT);
    EXPECT(rushlight_run(picking, "forward", &in, 1, &out, 0) == rushlight_BAD_ARGUMENT);
    rushlight_tensor wrong[] = {in, in, in, in};
    wrong[0].shape[0] = 9, wrong[1].rank = 2, wrong[2].bytes = 15, wrong[3].dtype = rushlight_INT32;
    const int statuses[] = {rushlight_BAD_SIZE, rushlight_BAD_SIZE, rushlight_BAD_MEMORY, rushlight_BAD_ARGUMENT};
    for (int i = 0; i < 4; i++) EXPECT(rushlight_run(picking, "forward", wrong + i, 1, &out, 1) == statuses[i]);
    EXPECT(rushlight_run(softmax, "forward", &in, 1, wrong + 2, 1) == rushlight_BAD_MEMORY);

    EXPECT(rushlight_run(bound, "forward", &in, 1, &out, 1) == rushlight_BAD_KERNEL);
    EXPECT(!rushlight_missing(bound, &name, &backend) && !strcmp(name, "bound") && !strcmp(backend, "CPU"));
    int answer = rushlight_OK;
    const rushlight_kernel kernels[] = {{"bound", "CPU", add_amount, NULL}, {"rl_f32_softmax", "CPU", sevens, &answer}};
    EXPECT(!rushlight_use_kernels(bound, kernels, 2) && !rushlight_use_kernels(softmax, kernels, 2));
    EXPECT(rushlight_run(bound, "forward", &in, 1, &out, 1) == rushlight_OK && y[0] == 1.5f && y[3] == 4.5f);
    EXPECT(rushlight_run(softmax, "forward", &in, 1, &out, 1) == rushlight_OK && y[0] == 7);
    answer = rushlight_BAD_KERNEL;
    EXPECT(rushlight_run(softmax, "forward", &in, 1, &out, 1) == rushlight_OK && y[3] > 0.496f && y[3] < 0.497f);
    answer = -1;
    EXPECT(rushlight_run(softmax, "forward", &in, 1, &out, 1) == rushlight_BAD_CALL);
    return puts("done"), 0;
}
