/* Calls the library on a pool, and counts the frames that Windows can walk from inside a call. */
#include <windows.h>
#include <stdio.h>
#include <string.h>

#include "model.h"
#include "rushlight_pool.h"

enum { THREADS = 3, INPUTS = 16 * 40 * 40, OUTPUTS = 32 * 38 * 38, MOST_FRAMES = 60 };

static float x[INPUTS], alone[OUTPUTS], shared[OUTPUTS];
static void *outermost;
static int walks, whole_walks;

static void *outermost_frame(void) {
    void *frames[MOST_FRAMES];
    USHORT count = RtlCaptureStackBackTrace(0, MOST_FRAMES, frames, NULL);
    return count ? frames[count - 1] : NULL;
}

static void walking_for(void *pool, size_t count, void (*task)(void *, size_t), void *job) {
    walks++, whole_walks += outermost_frame() == outermost;
    rushlight_pool_for(pool, count, task, job);
}

int main(void) {
    const size_t more = (THREADS - 1) * model_THREAD_BYTES;
    char *weights = (char *)malloc(model_WEIGHTS_BYTES), *memory = (char *)malloc(model_MEMORY_BYTES + more);
    if (!fread(weights, model_WEIGHTS_BYTES, 1, fopen("model.weights", "rb"))) return 1;
    if (!fread(x, sizeof x, 1, fopen("x.bin", "rb"))) return 1;

    model_context context;
    if (model_verify_weights(weights, model_WEIGHTS_BYTES)) return 2;
    if (model_init(&context, weights, model_WEIGHTS_BYTES, memory, model_MEMORY_BYTES)) return 3;
    if (model_forward(&context, x, alone)) return 4;

    outermost = outermost_frame();
    rushlight_pool *pool = rushlight_pool_create(THREADS);
    if (model_use_threads(&context, THREADS, walking_for, pool, memory + model_MEMORY_BYTES, more)) return 5;
    for (int call = 0; call < 20; call++) {
        if (call % 5 == 0) Sleep(5); /* so that the pool's threads must be woken */
        if (model_forward(&context, x, shared) || memcmp(shared, alone, sizeof alone)) return 6;
    }
    rushlight_pool_destroy(pool);

    FILE *file = fopen("y.bin", "wb");
    if (!fwrite(shared, sizeof shared, 1, file) || fclose(file)) return 7;
    printf("%d %d", walks, whole_walks);
    return 0;
}
