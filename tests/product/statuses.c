/* Calls the scorer's C API rightly and wrongly. It is valid C and C++. Takes its weights, and another model's. */
#undef NDEBUG
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model.h"

static char *read_weights(const char *path) {
    char *weights = (char *)malloc(model_WEIGHTS_BYTES + 1);
    FILE *file = fopen(path, "rb");
    assert(file && fread(weights, 1, model_WEIGHTS_BYTES, file) == model_WEIGHTS_BYTES);
    fclose(file);
    return weights;
}

int main(int count, char **paths) {
    assert(count == 3);
    const size_t weights_bytes = model_WEIGHTS_BYTES, memory_bytes = model_MEMORY_BYTES;
    char *weights = read_weights(paths[1]), *others = read_weights(paths[2]);
    static char memory[model_MEMORY_BYTES + 1];
    float features[8] = {0}, scores[6];
    int64_t ids[2] = {4, 1}, bad_ids[2] = {0, 5}, doubled[2];
    model_context context;

    assert(model_init(NULL, weights, weights_bytes, memory, memory_bytes) == model_BAD_ARGUMENT);
    assert(model_init(&context, NULL, weights_bytes, memory, memory_bytes) == model_BAD_WEIGHTS);
    assert(model_init(&context, weights, weights_bytes - 1, memory, memory_bytes) == model_BAD_WEIGHTS);
    assert(model_init(&context, others, weights_bytes, memory, memory_bytes) == model_BAD_WEIGHTS);
    assert(model_init(&context, weights, weights_bytes, NULL, memory_bytes) == model_BAD_MEMORY);
    assert(model_init(&context, weights, weights_bytes, memory, memory_bytes - 1) == model_BAD_MEMORY);

    memcpy(others + 1, weights, weights_bytes); /* Not aligned. */
    assert(model_init(&context, others + 1, weights_bytes, memory, memory_bytes) == model_BAD_WEIGHTS);
    memcpy(others, weights, weights_bytes);
    others[8]++; /* The format's version. */
    assert(model_init(&context, others, weights_bytes, memory, memory_bytes) == model_BAD_WEIGHTS);
    assert(model_forward(&context, features, ids, scores, doubled) == model_BAD_ARGUMENT);
    assert(model_reset(&context) == model_BAD_ARGUMENT);

    assert(model_init(&context, weights, weights_bytes, memory + 1, memory_bytes) == model_OK);
    assert(model_forward(&context, NULL, ids, scores, doubled) == model_BAD_ARGUMENT);
    assert(model_forward(&context, features, ids, scores, NULL) == model_BAD_ARGUMENT);
    assert(model_forward(&context, features, bad_ids, scores, doubled) == model_BAD_INDEX);
    assert(model_reset(&context) == model_OK);
    assert(model_forward(&context, features, ids, scores, doubled) == model_OK);

    for (int i = 0; i < 6; i++) printf("%.9g ", scores[i]);
    free(others);
    free(weights);
    return 0;
}
