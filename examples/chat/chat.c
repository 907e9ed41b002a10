/* Talks with a language model: each line of input is one turn. compile_chat.py writes the two headers.
   With a file name as its argument, it also writes there the id of each token that the model reads. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "lm.h"
#include "vocabulary.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
enum { LONGEST_ANSWER = 200, LONGEST_LINE = 2000, NO_WORD = COUNT(WORDS) };

static lm_context context;
static float scores[COUNT(WORDS)];
static size_t tokens_read;
static FILE *log_file;

static void fail(const char *why) {
    fprintf(stderr, "%s\n", why);
    exit(1);
}

/* The model keeps what it reads in its cache, and scores the next word. */
static void read_tokens(const int64_t *tokens, size_t count) {
    if ((tokens_read += count) > CONTEXT) fail("\nThe conversation is too long for the cache.");
    for (size_t i = 0; log_file && i < count; i++) fprintf(log_file, "%d\n", (int)tokens[i]);
    for (size_t part; count > 0; tokens += part, count -= part) {
        part = count < CHUNK ? count : CHUNK;
        int status = part == 1 ? lm_decode(&context, tokens, scores) : lm_prefill(&context, part, tokens, scores);
        if (status != lm_OK) fail("The model failed.");
    }
}

static int64_t find_word(const char *bytes, size_t length) {
    int64_t id = 0;
    while (id < NO_WORD && (WORDS[id].length != length || memcmp(WORDS[id].bytes, bytes, length))) id++;
    return id;
}

/* Whatever is not ASCII counts as a letter, so curly quotes and the like may be cut otherwise than in Python. */
static int kind(unsigned char c) { return isalpha(c) || c > 127 ? 'a' : isdigit(c) ? '0' : isspace(c) ? ' ' : '.'; }

/* The length of the next piece that is encoded alone: an ending, a digit, or a run of one kind with its space. */
static size_t piece(const char *text) {
    static const char *const endings[] = {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"};
    for (size_t i = 0; i < COUNT(endings); i++) {
        if (!strncmp(text, endings[i], strlen(endings[i]))) return strlen(endings[i]);
    }
    if (kind(*text) == '0') return 1;
    size_t end = *text == ' ' && text[1] && kind(text[1]) != '0';
    int run = kind(text[end]);
    while (text[end] && kind(text[end]) == run) end++;
    return end - (run == ' ' && end > 1 && text[end] && kind(text[end]) != '0');
}

/* Byte-pair encoding: joins the two neighbours that make the earliest word, for as long as any do. */
static size_t encode(const char *text, size_t count, int64_t *tokens) {
    size_t starts[LONGEST_LINE + 1], known = 0;
    for (size_t i = 0; i <= count; i++) starts[i] = i;
    for (;;) {
        size_t best = 0;
        int64_t earliest = NO_WORD;
        for (size_t i = 1; i < count; i++) {
            int64_t id = find_word(text + starts[i - 1], starts[i + 1] - starts[i - 1]);
            if (id < earliest) earliest = id, best = i;
        }
        if (!best) break;
        memmove(starts + best, starts + best + 1, (count-- - best) * sizeof *starts);
    }
    for (size_t i = 0; i < count; i++) {
        tokens[known] = find_word(text + starts[i], starts[i + 1] - starts[i]);
        known += tokens[known] != NO_WORD;
    }
    return known;
}

static void answer(void) {
    clock_t start = clock();
    int count = 0;
    for (; count < LONGEST_ANSWER; count++) {
        int64_t best = 0;
        for (int64_t id = 1; id < NO_WORD; id++) best = scores[id] > scores[best] ? id : best;
        if (best == END) break;
        fwrite(WORDS[best].bytes, 1, WORDS[best].length, stdout);
        fflush(stdout);
        read_tokens(&best, 1);
    }
    puts("");
    fprintf(stderr, "[%d tokens, %.1f a second]\n", count, (double)count * CLOCKS_PER_SEC / (double)(clock() - start));
}

int main(int argc, char **argv) {
    FILE *file = fopen("lm.weights", "rb");
    void *weights = aligned_alloc(64, (lm_WEIGHTS_BYTES + 63) / 64 * 64), *memory = malloc(lm_MEMORY_BYTES);
    size_t bytes = file && weights ? fread(weights, 1, lm_WEIGHTS_BYTES, file) : 0;
    if (lm_init(&context, weights, bytes, memory, lm_MEMORY_BYTES) != lm_OK) fail("Run this beside lm.weights.");
    if (argc > 1 && !(log_file = fopen(argv[1], "w"))) fail("The log cannot be written.");

    char line[LONGEST_LINE];
    int64_t tokens[LONGEST_LINE];
    while (fputs("> ", stderr), fgets(line, sizeof line, stdin)) {
        if (!strchr(line, '\n') && !feof(stdin)) fail("The line is too long.");
        if (tokens_read) read_tokens(BETWEEN, COUNT(BETWEEN));
        else read_tokens(OPENING, COUNT(OPENING));
        size_t count = 0;
        line[strcspn(line, "\r\n")] = 0;
        for (char *text = line; *text; text += piece(text)) count += encode(text, piece(text), tokens + count);
        read_tokens(tokens, count);
        read_tokens(CLOSING, COUNT(CLOSING));
        answer();
    }
    return 0;
}
