/* The functions that a compiler calls of its own accord, so that a library imports none.

   They are static: weak ones would replace the application's, and strong ones would collide between models. NAME.c does
   not hold them, since any other compiler brings its own. */
#include <stddef.h>
#include <stdint.h>

#define RL_SUPPORT static __attribute__((used))

RL_SUPPORT void *memcpy(void *to, const void *from, size_t count) {
    for (size_t i = 0; i < count; i++) ((char *)to)[i] = ((const char *)from)[i];
    return to;
}

RL_SUPPORT void *memset(void *to, int byte, size_t count) {
    for (size_t i = 0; i < count; i++) ((char *)to)[i] = (char)byte;
    return to;
}

#if defined(__APPLE__)
RL_SUPPORT void bzero(void *to, size_t count) { memset(to, 0, count); }
#endif

#if defined(__APPLE__) && defined(__x86_64__)
RL_SUPPORT void __bzero(void *to, size_t count) { memset(to, 0, count); }
#endif

#if defined(_WIN64)
/* Windows grows a stack only by the next page, so a function with a frame of rax bytes has each touched in turn.
   This is where a stack overflows, so it has an unwind table too. */
__asm__(".text\n"
        ".seh_proc ___chkstk_ms\n"
        "___chkstk_ms:\n"
        "   push %rcx\n"
        "   .seh_pushreg %rcx\n"
        "   push %rax\n"
        "   .seh_pushreg %rax\n"
        "   .seh_endprologue\n"
        "   mov %rsp, %rcx\n"
        "1: cmp $4096, %rax\n"
        "   jb 2f\n"
        "   sub $4096, %rcx\n"
        "   sub $4096, %rax\n"
        "   testb $0, (%rcx)\n"
        "   jmp 1b\n"
        "2: sub %rax, %rcx\n"
        "   testb $0, (%rcx)\n"
        "   pop %rax\n"
        "   pop %rcx\n"
        "   ret\n"
        ".seh_endproc");
#endif

#if defined(__wasm32__)
/* Wide products, which checks for overflow and division by a constant turn into. */
RL_SUPPORT unsigned __int128 __multi3(unsigned __int128 a, unsigned __int128 b) {
    /* Volatile, or the compiler would recognize the product, and call this function for it. */
    volatile uint64_t a0 = (uint32_t)a, a1 = (uint64_t)a >> 32, b0 = (uint32_t)b, b1 = (uint64_t)b >> 32;
    uint64_t first = a1 * b0 + (a0 * b0 >> 32), second = a0 * b1 + (uint32_t)first;
    uint64_t high = a1 * b1 + (first >> 32) + (second >> 32);
    high += (uint64_t)(a >> 64) * (uint64_t)b + (uint64_t)a * (uint64_t)(b >> 64);
    return (unsigned __int128)high << 64 | (uint64_t)a * (uint64_t)b;
}
#endif

#if defined(__ARM_EABI__)
#include "arm.h"
#endif
