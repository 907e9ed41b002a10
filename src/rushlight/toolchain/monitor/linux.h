/* The monitor as a Linux program with no C library. */
#if defined(__x86_64__)
enum { CALL_READ = 0, CALL_WRITE = 1, CALL_MAP = 9, CALL_EXIT = 60 };

static long system_call(long number, long a, long b, long c, long d) {
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = -1, r9 __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

__attribute__((force_align_arg_pointer)) void _start(void);
#elif defined(__arm__)
enum { CALL_READ = 3, CALL_WRITE = 4, CALL_MAP = 192, CALL_EXIT = 1 };

/* The number goes in r7, which may be the frame pointer. */
static long system_call(long number, long a, long b, long c, long d) {
    register long r0 __asm__("r0") = a, r1 __asm__("r1") = b, r2 __asm__("r2") = c, r3 __asm__("r3") = d;
    register long r4 __asm__("r4") = -1, r5 __asm__("r5") = 0, which __asm__("r6") = number;
    __asm__ volatile("push {r7}; mov r7, r6; svc 0; pop {r7}"
                     : "+r"(r0)
                     : "r"(which), "r"(r1), "r"(r2), "r"(r3), "r"(r4), "r"(r5)
                     : "memory");
    return r0;
}
#else
enum { CALL_READ = 63, CALL_WRITE = 64, CALL_MAP = 222, CALL_EXIT = 93 };

#if defined(__aarch64__)
#define TRAP "svc 0"
#define NUMBER __asm__("x8")
#define ARGUMENT(n) __asm__("x" #n)
#else
#define TRAP "ecall"
#define NUMBER __asm__("a7")
#define ARGUMENT(n) __asm__("a" #n)
#endif

static long system_call(long number, long a, long b, long c, long d) {
    register long which NUMBER = number, r0 ARGUMENT(0) = a, r1 ARGUMENT(1) = b, r2 ARGUMENT(2) = c;
    register long r3 ARGUMENT(3) = d, r4 ARGUMENT(4) = -1, r5 ARGUMENT(5) = 0;
    __asm__ volatile(TRAP : "+r"(r0) : "r"(which), "r"(r1), "r"(r2), "r"(r3), "r"(r4), "r"(r5) : "memory");
    return r0;
}
#endif

static void leave(int status) { system_call(CALL_EXIT, status, 0, 0, 0); }

static intptr_t move_bytes(int stream, void *buffer, uintptr_t bytes) {
    return system_call(stream == INPUT ? CALL_READ : CALL_WRITE, stream, (long)buffer, (long)bytes, 0);
}

static uintptr_t reserve(uintptr_t bytes, int in_flash) {
    enum { READ_AND_WRITE = 3, PRIVATE_AND_ANONYMOUS = 0x22 };
    long start = system_call(CALL_MAP, 0, (long)bytes + 1, READ_AND_WRITE, PRIVATE_AND_ANONYMOUS);
    (void)in_flash;
    return start < 0 && start > -4096 ? 0 : (uintptr_t)start;
}

__attribute__((noinline)) int watched_call(uintptr_t function, const uintptr_t *arguments, uintptr_t *stack_used) {
    count_mark(stack_used);
    int status = call(function, arguments);
    count_mark(stack_used);
    return status;
}

void _start(void) { serve(); }
