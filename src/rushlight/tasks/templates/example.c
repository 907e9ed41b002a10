/* Does the task of NAME once. In this folder, with a C compiler for the library's target:

       cc example.c libNAME.a -o example && ./example

   Each build writes this file again, so make your changes in a copy. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "NAME.h"

@task@

int main(int argc, char **argv) {
    /* A library that holds its own weights has no such file, and takes NULL. */
    FILE *file = fopen("NAME.weights", "rb");
    void *weights = file ? malloc(NAME_WEIGHTS_BYTES) : NULL, *memory = malloc(NAME_MEMORY_BYTES);
    size_t weights_bytes = weights ? fread(weights, 1, NAME_WEIGHTS_BYTES, file) : 0;
    if (file) fclose(file);

    NAME_context context;
    int status = NAME_init(&context, weights, weights_bytes, memory, NAME_MEMORY_BYTES);
    if (status == NAME_OK) status = run(&context, argc - 1, argv + 1);
    if (status != NAME_OK) fprintf(stderr, "failed with status %d: see NAME.h\n", status);
    free(memory);
    free(weights);
    return status;
}
