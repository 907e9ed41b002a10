/* Talks with a language model: each line of input is one turn. From the project's root:

       rushlight build hf:HuggingFaceTB/SmolLM2-135M-Instruct --task generate --quantize int8 --name lm -o build/chat
       cc examples/chat/chat.c -Ibuild/chat build/chat/liblm.a -o chat && ./chat build/chat/lm.weights */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lm.h"

static int print_and_keep(void *answer, const lm_piece *piece) {
    fwrite(piece->text, 1, piece->bytes, answer);
    fwrite(piece->text, 1, piece->bytes, stdout);
    return fflush(stdout);
}

int main(int argc, char **argv) {
    FILE *file = fopen(argc > 1 ? argv[1] : "lm.weights", "rb");
    void *weights = aligned_alloc(64, lm_WEIGHTS_BYTES), *memory = malloc(lm_MEMORY_BYTES);
    size_t bytes = file && weights ? fread(weights, 1, lm_WEIGHTS_BYTES, file) : 0;
    lm_context context;
    int status = lm_init(&context, weights, bytes, memory, lm_MEMORY_BYTES);

    /* Each call gets the whole conversation, and reads only what is new. The context fills up before this array. */
    static lm_message messages[lm_MAX_TOKENS + 2];
    for (size_t count = 0, room = 0; status == lm_OK && count < lm_MAX_TOKENS; room = 0) {
        char *line = NULL, *answer = NULL;
        if (fputs("> ", stderr), getline(&line, &room, stdin) < 0) break;
        messages[count++] = (lm_message){lm_USER, line, strcspn(line, "\r\n")};
        FILE *kept = open_memstream(&answer, &bytes);
        status = lm_chat(&context, messages, count, NULL, print_and_keep, kept);
        fclose(kept);
        messages[count++] = (lm_message){lm_ASSISTANT, answer, bytes};
        puts("");
    }
    if (status == lm_BAD_SIZE) fputs("The conversation is too long for the context.\n", stderr);
    else if (status != lm_OK) fprintf(stderr, "Failed with status %d: see lm.h.\n", status);
    return status;
}
