/* What the glue and rushlight_pool.h need of a C library, made of system calls that Android allows any app. */
#if defined(__x86_64__)
enum { RL_MMAP = 9, RL_MUNMAP = 11, RL_SCHED_YIELD = 24, RL_FUTEX = 202 };

static long rl_system_call(long number, long a, long b, long c, long d, long e, long f) {
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}
#elif defined(__aarch64__)
enum { RL_MMAP = 222, RL_MUNMAP = 215, RL_SCHED_YIELD = 124, RL_FUTEX = 98 };

static long rl_system_call(long number, long a, long b, long c, long d, long e, long f) {
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    return x0;
}
#else
enum { RL_MMAP = 192, RL_MUNMAP = 91, RL_SCHED_YIELD = 158, RL_FUTEX = 240 };

/* The number goes in r7, which is Thumb's frame pointer and cannot be asked for. */
static long rl_system_call(long number, long a, long b, long c, long d, long e, long f) {
    register long r0 __asm__("r0") = a, r1 __asm__("r1") = b, r2 __asm__("r2") = c, r3 __asm__("r3") = d;
    register long r4 __asm__("r4") = e, r5 __asm__("r5") = f;
    __asm__ volatile("mov ip, r7; mov r7, %1; svc 0; mov r7, ip"
                     : "+r"(r0) : "r"(number), "r"(r1), "r"(r2), "r"(r3), "r"(r4), "r"(r5) : "ip", "memory");
    return r0;
}
#endif

enum { RL_READ_WRITE = 3, RL_PRIVATE_ANONYMOUS = 0x22, RL_FUTEX_WAIT = 128, RL_FUTEX_WAKE = 129, RL_LAST_ERROR = 4095 };

/* Pages of zeros, or null. */
static void *rl_map(size_t bytes) {
    long result = rl_system_call(RL_MMAP, 0, (long)bytes, RL_READ_WRITE, RL_PRIVATE_ANONYMOUS, -1, 0);
    return result < 0 && result >= -RL_LAST_ERROR ? NULL : (void *)result;
}

static void rl_unmap(void *pages, size_t bytes) { rl_system_call(RL_MUNMAP, (long)pages, (long)bytes, 0, 0, 0, 0); }

static void rl_futex(uint32_t *word, long operation, uint32_t value) {
    rl_system_call(RL_FUTEX, (long)word, operation, (long)value, 0, 0, 0);
}

static void sched_yield(void) { rl_system_call(RL_SCHED_YIELD, 0, 0, 0, 0, 0, 0); }

/* A mutex holds one of these, and a condition counts its broadcasts. Both start as 0. */
enum { RL_UNLOCKED, RL_LOCKED, RL_AWAITED };
typedef uint32_t pthread_mutex_t, pthread_cond_t;

static void pthread_mutex_lock(pthread_mutex_t *mutex) {
    uint32_t expected = RL_UNLOCKED;
    if (__atomic_compare_exchange_n(mutex, &expected, RL_LOCKED, 0, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) return;
    while (__atomic_exchange_n(mutex, RL_AWAITED, __ATOMIC_ACQUIRE)) rl_futex(mutex, RL_FUTEX_WAIT, RL_AWAITED);
}

static void pthread_mutex_unlock(pthread_mutex_t *mutex) {
    if (__atomic_exchange_n(mutex, RL_UNLOCKED, __ATOMIC_RELEASE) == RL_AWAITED) rl_futex(mutex, RL_FUTEX_WAKE, 1);
}

static void pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex) {
    uint32_t broadcasts = __atomic_load_n(condition, __ATOMIC_RELAXED);
    pthread_mutex_unlock(mutex);
    rl_futex(condition, RL_FUTEX_WAIT, broadcasts);
    pthread_mutex_lock(mutex);
}

static void pthread_cond_broadcast(pthread_cond_t *condition) {
    __atomic_fetch_add(condition, 1, __ATOMIC_RELAXED);
    rl_futex(condition, RL_FUTEX_WAKE, INT32_MAX);
}

/* Java starts and joins the pool's threads, and owns its memory. So a pool is never created, and destroying it only
   tells the threads to stop. */
typedef void *pthread_t;
#define calloc(...) NULL
#define free(...) ((void)0)
#define pthread_create(...) 1
#define pthread_join(thread, result) ((void)(thread))
#define pthread_mutex_init(...) ((void)0)
#define pthread_mutex_destroy(...) ((void)0)
#define pthread_cond_init(...) ((void)0)
#define pthread_cond_destroy(...) ((void)0)
