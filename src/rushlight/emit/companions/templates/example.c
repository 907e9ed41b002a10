/* Runs @name@ once on made-up inputs. In this folder, with a C compiler for the library's target:

       cc example.c lib@name@.a -o example && ./example

   Each build writes this file again, so make your changes in a copy. */
#include <stdio.h>
#include <stdlib.h>

#include "@name@.h"

static void *allocate(size_t bytes) {
    void *memory = malloc(bytes ? bytes : 1);
    if (!memory) {
        fprintf(stderr, "out of memory\n");
        exit(1);
    }
    return memory;
}
@ask_processor@
int main(void) {
@weights@
    void *memory = allocate(@name@_MEMORY_BYTES);

@tensors@

    @name@_context context;
    int status = @name@_init(&context, weights, weights_bytes, memory, @name@_MEMORY_BYTES);@use_instructions@
    if (status == @name@_OK) status = @name@_@entry@(@arguments@);
    if (status == @name@_OK) {
@prints@
    } else {
        fprintf(stderr, "failed with status %d: see @name@.h\n", status);
    }

@frees@
    free(memory);
    free(weights);
    return status;
}
