/* Reads a count, that many sizes, as many slacks, and a buffer of each size. Runs model.c on them, then writes its
   status and them. A buffer starts as many bytes into its allocation as its slack says, and ends as many short. */
#include "model.c"

#if __STDC_HOSTED__
#include <stdlib.h>
#include <unistd.h>

static void *allocate(long bytes) { return malloc((size_t)bytes); }

const char *__asan_default_options(void) { return "detect_leaks=0"; }
#else
/* With neither a C library nor a sanitizer. */
#if defined(__x86_64__)
enum { READ = 0, WRITE = 1, MAP = 9, PROTECT = 10, EXIT = 60 };

static long system_call(long call, long a, long b, long c, long d) {
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = -1, r9 __asm__("r9") = 0;
    __asm__ volatile("syscall" : "+a"(call) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return call;
}

__attribute__((force_align_arg_pointer)) void _start(void);
#else
enum { READ = 63, WRITE = 64, MAP = 222, PROTECT = 226, EXIT = 93 };

static long system_call(long call, long a, long b, long c, long d) {
    register long number __asm__("x8") = call, result __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d, x4 __asm__("x4") = -1, x5 __asm__("x5") = 0;
    __asm__ volatile("svc 0" : "+r"(result) : "r"(number), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    return result;
}
#endif

static long read(int file, void *to, long bytes) { return system_call(READ, file, (long)to, bytes, 0); }
static long write(int file, const void *from, long bytes) { return system_call(WRITE, file, (long)from, bytes, 0); }
static void exit(int status) { system_call(EXIT, status, 0, 0, 0); }

/* The buffer ends where a forbidden page begins. */
static void *allocate(long bytes) {
    enum { PAGE = 1 << 16, READ_AND_WRITE = 3, PRIVATE_AND_ANONYMOUS = 0x22 };
    long usable = (bytes / PAGE + 1) * PAGE;
    long start = system_call(MAP, 0, usable + PAGE, READ_AND_WRITE, PRIVATE_AND_ANONYMOUS);
    system_call(PROTECT, start + usable, PAGE, 0, 0);
    return (void *)(start + usable - bytes);
}

int main(void);
void _start(void) { exit(main()); }
#endif

#if !RL_HAS_THREADS
#define THREADS NULL
#elif !defined(THREADS)
#define THREADS (&(const rl_threads){.count = 1})
#endif

enum { IN, OUT };

static void *transfer(int file, void *buffer, long bytes) {
    for (long done = 0, step; done < bytes; done += step) {
        char *at = (char *)buffer + done;
        step = file == IN ? read(file, at, bytes - done) : write(file, at, bytes - done);
        if (step <= 0) exit(1);
    }
    return buffer;
}

static void *receive(long bytes, long slack) {
    return transfer(IN, (char *)allocate(slack + bytes + slack) + slack, bytes);
}

int main(void) {
    const long first = 2; /* The slots of the weights and the workspace stay empty. */
    long count = *(long *)receive(sizeof count, 0);
    long *sizes = receive(2 * count * sizeof *sizes, 0), *slacks = sizes + count;
    uintptr_t *slots = allocate((first + count) * sizeof *slots);
    for (long i = 0; i < count; i++) slots[first + i] = (uintptr_t)receive(sizes[i], slacks[i]);
    char status = (char)rl_run(rl_steps, slots, THREADS);
    transfer(OUT, &status, 1);
    for (long i = 0; i < count; i++) transfer(OUT, (void *)slots[first + i], sizes[i]);
    return 0;
}
