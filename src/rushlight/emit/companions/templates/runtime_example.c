/* Loads model files, all at once, and runs each on zeros of the largest shapes that it takes. In this folder:

       cc example.c librushlight.a -o example && ./example MODEL_FILE...

   Each build writes this file again, so make your changes in a copy. */
#include <stdio.h>
#include <stdlib.h>

#include "rushlight.h"

enum { MOST_TENSORS = 256 };

/* The example never frees, as all is in use until it ends. */
static void *allocate(size_t bytes) {
    void *memory = calloc(bytes ? bytes : 1, 1);
    if (!memory) {
        fprintf(stderr, "out of memory\n");
        exit(1);
    }
    return memory;
}

static int load(rushlight_context *context, const char *path) {
    FILE *stream = fopen(path, "rb");
    if (!stream || fseek(stream, 0, SEEK_END)) {
        perror(path);
        exit(1);
    }
    size_t file_bytes = (size_t)ftell(stream), memory_bytes;
    void *file = allocate(file_bytes);
    rewind(stream);
    file_bytes = fread(file, 1, file_bytes, stream);
    fclose(stream);
    int status = rushlight_memory_bytes(file, file_bytes, &memory_bytes);
    return status ? status : rushlight_init(context, file, file_bytes, allocate(memory_bytes), memory_bytes);
}

static int run(rushlight_context *context, const char *path) {
    static rushlight_tensor inputs[MOST_TENSORS], outputs[MOST_TENSORS];
    const char *names[MOST_TENSORS];
    size_t ins = 0, outs = 0;
    for (; ins < MOST_TENSORS && !rushlight_input(context, "forward", ins, inputs + ins, NULL); ins++) {
        inputs[ins].data = allocate(inputs[ins].bytes);
    }
    for (; outs < MOST_TENSORS && !rushlight_output(context, "forward", outs, outputs + outs, names + outs); outs++) {
        outputs[outs].data = allocate(outputs[outs].bytes);
    }
    int status = rushlight_run(context, "forward", inputs, ins, outputs, outs);
    for (size_t i = 0; i < outs && !status; i++) {
        printf("%s: %s", path, names[i]);
        for (size_t axis = 0; axis < outputs[i].rank; axis++) printf("[%zu]", outputs[i].shape[axis]);
        int has_float = outputs[i].dtype == rushlight_FLOAT32 && outputs[i].bytes;
        if (has_float) printf(" starts with %g", *(float *)outputs[i].data);
        printf("\n");
    }
    return status;
}

static int report(const rushlight_context *context, const char *path, int status) {
    const char *operator_name, *backend;
    if (status == rushlight_BAD_KERNEL && !rushlight_missing(context, &operator_name, &backend)) {
        fprintf(stderr, "%s: no kernel for %s on the backend %s\n", path, operator_name, backend);
    } else if (status) {
        fprintf(stderr, "%s: failed with status %d: see rushlight.h\n", path, status);
    }
    return status;
}

int main(int argc, char **argv) {
    rushlight_context *contexts = allocate((size_t)argc * sizeof *contexts);
    int status = rushlight_OK;
    if (argc == 1) printf("Give model files from `rushlight pack` as arguments.\n");
    for (int i = 1; i < argc && !status; i++) status = report(contexts + i, argv[i], load(contexts + i, argv[i]));
    for (int i = 1; i < argc && !status; i++) status = report(contexts + i, argv[i], run(contexts + i, argv[i]));
    return status;
}
