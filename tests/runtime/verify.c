/* `verify FILE [flip]` says what rushlight_verify makes of a model file, and of it with each bit flipped in turn. */
#include <stdio.h>

#include "rushlight.h"

static unsigned char file[1 << 20];

static const char *verdict(size_t bytes) { return rushlight_verify(file, bytes) ? "refused" : "passed"; }

int main(int count, char **arguments) {
    size_t bytes = fread(file, 1, sizeof file, fopen(arguments[1], "rb")), passed = 0;
    printf("whole: %s, cut short: %s", verdict(bytes), verdict(bytes - 1));
    for (size_t bit = 0; count > 2 && bit < 8 * bytes; bit++) {
        file[bit / 8] ^= 1 << bit % 8;
        passed += rushlight_verify(file, bytes) != rushlight_BAD_MODEL;
        file[bit / 8] ^= 1 << bit % 8;
    }
    if (count > 2) printf(", flips that passed: %zu", passed);
    return puts(""), 0;
}
