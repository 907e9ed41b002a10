/* Lets another process use a library inside an emulator. It reads requests from its input until that ends.

   A request is three 64-bit words. functions.h is generated, and calls the library's functions by number. */
#include <stddef.h>
#include <stdint.h>

enum { INPUT, OUTPUT };

enum request {
    RESERVE, /* so many bytes, of flash if the second word is 1; replies with their address, or 0 */
    WRITE,   /* to an address, so many of the bytes that follow */
    READ,    /* from an address, so many bytes */
    CALL     /* a function, with the arguments at an address; replies with its status and the stack that it used */
};

static void serve(void);

/* An emulator that counts instructions notes its count whenever this reads. */
__attribute__((noinline)) void count_mark(const void *address) { (void)*(const volatile char *)address; }

#include "functions.h"

#if defined(__linux__)
#include "linux.h"
#else
#include "firmware.h"
#endif

static void transfer(int stream, void *buffer, uintptr_t bytes) {
    for (intptr_t step; bytes; bytes -= (uintptr_t)step, buffer = (char *)buffer + step) {
        if ((step = move_bytes(stream, buffer, bytes)) <= 0) leave(0);
    }
}

static void reply(uint64_t word) { transfer(OUTPUT, &word, sizeof word); }

static void serve(void) {
    for (uint64_t words[3];;) {
        transfer(INPUT, words, sizeof words);
        uintptr_t first = (uintptr_t)words[1], second = (uintptr_t)words[2];
        if (words[0] == RESERVE) {
            reply(first == words[1] ? reserve(first, second == 1) : 0);
        } else if (words[0] == CALL) {
            uintptr_t stack_used = 0;
            reply((uint64_t)watched_call(first, (const uintptr_t *)second, &stack_used));
            reply(stack_used);
        } else {
            transfer(words[0] == WRITE ? INPUT : OUTPUT, (void *)first, second);
        }
    }
}
