/* Two contexts run at once, from threads of their own, on one shared pool. Each must give what one thread does. */
#include <stdio.h>
#include <string.h>

#include "model.h"
#include "rushlight_pool.h"

enum { THREADS = 3, INPUTS = 32 * 24 * 24, OUTPUTS = 8 * 24 * 24, CALLS = 4 };

static _Alignas(64) char weights[model_WEIGHTS_BYTES];
static float x[INPUTS], expected[OUTPUTS];
static rushlight_pool *pool;

static void *run(void *is_shared) {
    model_context context;
    const size_t more = (THREADS - 1) * model_THREAD_BYTES;
    char *memory = malloc(model_MEMORY_BYTES + more), *own = memory + model_MEMORY_BYTES;
    float *y = is_shared ? malloc(sizeof expected) : expected;
    if (model_init(&context, weights, sizeof weights, memory, model_MEMORY_BYTES)) exit(2);
    if (model_use_threads(&context, 0, rushlight_pool_for, pool, own, more) != model_BAD_ARGUMENT) exit(3);
    if (model_use_threads(&context, 2, NULL, pool, own, more) != model_BAD_ARGUMENT) exit(4);
    if (model_use_threads(&context, THREADS, rushlight_pool_for, pool, own, more - 1) != model_BAD_MEMORY) exit(5);
    if (is_shared && model_use_threads(&context, THREADS, rushlight_pool_for, pool, own, more)) exit(6);
    for (int call = 0; call < CALLS; call++) {
        if (model_forward(&context, x, y) || memcmp(y, expected, sizeof expected)) exit(7);
    }
    return NULL;
}

int main(void) {
    if (!fread(weights, sizeof weights, 1, fopen("model.weights", "rb"))) return 1;
    for (int i = 0; i < INPUTS; i++) x[i] = (float)(i % 17 - 8);
    pool = rushlight_pool_create(THREADS);
    run(NULL);
    pthread_t other;
    pthread_create(&other, NULL, run, pool);
    run(pool);
    pthread_join(other, NULL);
    rushlight_pool_destroy(pool);
    return 0;
}
