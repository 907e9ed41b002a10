/* Any bytes go through the tokenizer in exactly the memory that the header asks for, and any ids come back out. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model.h"

static model_context context;

int LLVMFuzzerInitialize(int *count, char ***arguments) {
    (void)count, (void)arguments;
    void *weights = (char *)malloc(4 + model_WEIGHTS_BYTES) + 4; /* aligned no better than they must be */
    size_t bytes = fread(weights, 1, model_WEIGHTS_BYTES, fopen("model.weights", "rb"));
    if (model_init(&context, weights, bytes, malloc(model_MEMORY_BYTES), model_MEMORY_BYTES)) abort();
    return 0;
}

static void detokenize(const int32_t *ids, size_t count) {
    size_t bytes, unused;
    if (model_detokenize(&context, ids, count, NULL, 0, &bytes) != model_BAD_SIZE) abort();
    char *text = malloc(bytes + 1);
    if (model_detokenize(&context, ids, count, text, bytes + 1, &unused) || text[bytes]) abort();
    if (model_tokenize(&context, text, bytes, NULL, 0, &unused) == model_BAD_VALUE) abort(); /* It is always UTF-8. */
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    size_t count = 0, room = model_TEXT_MEMORY_BYTES(size);
    void *memory = malloc(room);
    if (model_use_text_memory(&context, memory, room)) abort();
    int status = model_tokenize(&context, (const char *)data, size, NULL, 0, &count);
    if (status != model_BAD_VALUE && status != (count ? model_BAD_SIZE : model_OK)) abort();
    int32_t *ids = malloc(sizeof *ids * (count > size / 2 ? count : size / 2));
    if (count && model_tokenize(&context, (const char *)data, size, ids, count, &count)) abort();
    detokenize(ids, count);
    for (size_t i = 0; i < size / 2; i++) ids[i] = (data[2 * i] * 256 + data[2 * i + 1]) % model_VOCABULARY;
    detokenize(ids, size / 2);
    model_use_text_memory(&context, NULL, 0);
    free(memory), free(ids);
    return 0;
}
