/* A pool of threads for libraries made by rushlight. Any number of models may share one. On 64-bit Windows it uses
   the system's own threads. Elsewhere it uses POSIX threads, so link with -pthread.

       rushlight_pool *pool = rushlight_pool_create(4);
       NAME_use_threads(&context, 4, rushlight_pool_for, pool, memory, 3 * NAME_THREAD_BYTES);
       ...
       rushlight_pool_destroy(pool);

   A thread waits busily for about a tenth of a millisecond, as the next step usually comes sooner, and then sleeps. */
#ifndef RUSHLIGHT_POOL_H_INCLUDED
#define RUSHLIGHT_POOL_H_INCLUDED

#include <stdlib.h>

#ifndef RUSHLIGHT_POOL_API
#define RUSHLIGHT_POOL_API static inline
#endif

/* First comes what each system spells in its own way: memory, threads, and a gate at which idle threads sleep. */
static inline void rushlight_pool_help(void *pool);

#if defined(_WIN64)
/* These agree with windows.h, which would bring thousands of macros into your program. */
#ifdef __cplusplus
#define RUSHLIGHT_KERNEL32 extern "C" __declspec(dllimport)
#else
#define RUSHLIGHT_KERNEL32 __declspec(dllimport)
#endif
typedef struct _RTL_SRWLOCK *rushlight_lock;
typedef struct _RTL_CONDITION_VARIABLE *rushlight_condition;
struct _SECURITY_ATTRIBUTES;
RUSHLIGHT_KERNEL32 void *GetProcessHeap(void);
RUSHLIGHT_KERNEL32 void *HeapAlloc(void *, unsigned long, size_t);
RUSHLIGHT_KERNEL32 int HeapFree(void *, unsigned long, void *);
RUSHLIGHT_KERNEL32 void *CreateThread(struct _SECURITY_ATTRIBUTES *, size_t, unsigned long (*)(void *), void *,
                                      unsigned long, unsigned long *);
RUSHLIGHT_KERNEL32 unsigned long WaitForSingleObject(void *, unsigned long);
RUSHLIGHT_KERNEL32 int CloseHandle(void *);
RUSHLIGHT_KERNEL32 int SwitchToThread(void);
RUSHLIGHT_KERNEL32 void AcquireSRWLockExclusive(rushlight_lock);
RUSHLIGHT_KERNEL32 void ReleaseSRWLockExclusive(rushlight_lock);
RUSHLIGHT_KERNEL32 int SleepConditionVariableSRW(rushlight_condition, rushlight_lock, unsigned long, unsigned long);
RUSHLIGHT_KERNEL32 void WakeAllConditionVariable(rushlight_condition);

#define RUSHLIGHT_ZEROED 8
#define RUSHLIGHT_FOR_EVER 0xffffffff

static inline void *rushlight_allocate(size_t bytes) { return HeapAlloc(GetProcessHeap(), RUSHLIGHT_ZEROED, bytes); }
static inline void rushlight_free(void *memory) { HeapFree(GetProcessHeap(), 0, memory); }

typedef void *rushlight_thread;
static inline unsigned long rushlight_thread_main(void *pool) { return rushlight_pool_help(pool), 0; }
static inline int rushlight_thread_start(rushlight_thread *thread, void *pool) {
    return (*thread = CreateThread(NULL, 0, rushlight_thread_main, pool, 0, NULL)) != NULL;
}
static inline void rushlight_thread_join(rushlight_thread thread) {
    WaitForSingleObject(thread, RUSHLIGHT_FOR_EVER), CloseHandle(thread);
}
static inline void rushlight_thread_yield(void) { SwitchToThread(); }

typedef struct {
    void *lock, *wake; /* Each is one word, and is ready when it is 0. */
} rushlight_gate;
static inline void rushlight_gate_create(rushlight_gate *gate) { gate->lock = gate->wake = NULL; }
static inline void rushlight_gate_destroy(rushlight_gate *gate) { (void)gate; }
static inline void rushlight_gate_lock(rushlight_gate *gate) { AcquireSRWLockExclusive((rushlight_lock)&gate->lock); }
static inline void rushlight_gate_unlock(rushlight_gate *gate) { ReleaseSRWLockExclusive((rushlight_lock)&gate->lock); }
static inline void rushlight_gate_sleep(rushlight_gate *gate) {
    SleepConditionVariableSRW((rushlight_condition)&gate->wake, (rushlight_lock)&gate->lock, RUSHLIGHT_FOR_EVER, 0);
}
static inline void rushlight_gate_wake(rushlight_gate *gate) {
    WakeAllConditionVariable((rushlight_condition)&gate->wake);
}
#else
#include <pthread.h>
#include <sched.h>

static inline void *rushlight_allocate(size_t bytes) { return calloc(1, bytes); }
static inline void rushlight_free(void *memory) { free(memory); }

typedef pthread_t rushlight_thread;
static inline void *rushlight_thread_main(void *pool) { return rushlight_pool_help(pool), pool; }
static inline int rushlight_thread_start(rushlight_thread *thread, void *pool) {
    return pthread_create(thread, NULL, rushlight_thread_main, pool) == 0;
}
static inline void rushlight_thread_join(rushlight_thread thread) { pthread_join(thread, NULL); }
static inline void rushlight_thread_yield(void) { sched_yield(); }

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t wake;
} rushlight_gate;
static inline void rushlight_gate_create(rushlight_gate *gate) {
    pthread_mutex_init(&gate->lock, NULL), pthread_cond_init(&gate->wake, NULL);
}
static inline void rushlight_gate_destroy(rushlight_gate *gate) {
    pthread_cond_destroy(&gate->wake), pthread_mutex_destroy(&gate->lock);
}
static inline void rushlight_gate_lock(rushlight_gate *gate) { pthread_mutex_lock(&gate->lock); }
static inline void rushlight_gate_unlock(rushlight_gate *gate) { pthread_mutex_unlock(&gate->lock); }
static inline void rushlight_gate_sleep(rushlight_gate *gate) { pthread_cond_wait(&gate->wake, &gate->lock); }
static inline void rushlight_gate_wake(rushlight_gate *gate) { pthread_cond_broadcast(&gate->wake); }
#endif

/* Then what each compiler does: atomic words. */
#if defined(__GNUC__)
#define RUSHLIGHT_LOAD(word, order) __atomic_load_n(word, __ATOMIC_##order)
#define RUSHLIGHT_STORE(word, value, order) __atomic_store_n(word, value, __ATOMIC_##order)
#define RUSHLIGHT_ADD(word, value, order) __atomic_fetch_add(word, (size_t)(value), __ATOMIC_##order)

static inline int rushlight_replace(size_t *word, size_t from, size_t to) {
    return __atomic_compare_exchange_n(word, &from, to, 0, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

static inline void rushlight_pause(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}
#else
/* MSVC on x86-64, where a volatile load acquires, and an interlocked function orders everything. */
#include <intrin.h>

#define RUSHLIGHT_LOAD(word, order) (*(volatile size_t *)(word))
#define RUSHLIGHT_STORE(word, value, order) _InterlockedExchange64((volatile __int64 *)(word), (__int64)(value))
#define RUSHLIGHT_ADD(word, value, order) _InterlockedExchangeAdd64((volatile __int64 *)(word), value)

static inline int rushlight_replace(size_t *word, size_t from, size_t to) {
    return _InterlockedCompareExchange64((volatile __int64 *)word, (__int64)to, (__int64)from) == (__int64)from;
}

static inline void rushlight_pause(void) { _mm_pause(); }
#endif

/* The pool itself. Its fields are private. */
typedef struct {
    void (*task)(void *job, size_t index);
    void *job;
    size_t unclaimed, unfinished, sleepers, helpers, is_busy, is_stopping;
    rushlight_gate gate;
    rushlight_thread *threads;
} rushlight_pool;

enum { RUSHLIGHT_POOL_SPINS = 4000 };

static inline void rushlight_pool_drain(rushlight_pool *pool) {
    for (size_t left; (left = RUSHLIGHT_LOAD(&pool->unclaimed, RELAXED)) != 0;) {
        if (!rushlight_replace(&pool->unclaimed, left, left - 1)) continue;
        pool->task(pool->job, left - 1);
        RUSHLIGHT_ADD(&pool->unfinished, -1, RELEASE);
    }
}

/* Returns whether to go on. A sleeper is counted before it looks for work, and a caller looks for sleepers after it
   offers some, so one of them always sees the other. */
static inline int rushlight_pool_wait(rushlight_pool *pool) {
    for (int spin = 0; spin < RUSHLIGHT_POOL_SPINS; spin++, rushlight_pause()) {
        if (RUSHLIGHT_LOAD(&pool->unclaimed, RELAXED)) return 1;
    }
    rushlight_gate_lock(&pool->gate);
    RUSHLIGHT_ADD(&pool->sleepers, 1, SEQ_CST);
    if (!pool->is_stopping && !RUSHLIGHT_LOAD(&pool->unclaimed, SEQ_CST)) rushlight_gate_sleep(&pool->gate);
    RUSHLIGHT_ADD(&pool->sleepers, -1, SEQ_CST);
    int goes_on = !pool->is_stopping;
    rushlight_gate_unlock(&pool->gate);
    return goes_on;
}

static inline void rushlight_pool_help(void *pool) {
    while (rushlight_pool_wait((rushlight_pool *)pool)) rushlight_pool_drain((rushlight_pool *)pool);
}

/* Calls task(job, 0) to task(job, count - 1), and returns when all have. The caller works too, and does it all
   alone while the pool serves another. */
RUSHLIGHT_POOL_API void rushlight_pool_for(void *any_pool, size_t count, void (*task)(void *job, size_t index),
                                           void *job) {
    rushlight_pool *pool = (rushlight_pool *)any_pool;
    if (!rushlight_replace(&pool->is_busy, 0, 1)) {
        while (count) task(job, --count);
        return;
    }
    pool->task = task, pool->job = job;
    RUSHLIGHT_STORE(&pool->unfinished, count, RELAXED);
    RUSHLIGHT_STORE(&pool->unclaimed, count, SEQ_CST);
    if (RUSHLIGHT_LOAD(&pool->sleepers, SEQ_CST)) {
        rushlight_gate_lock(&pool->gate);
        rushlight_gate_wake(&pool->gate);
        rushlight_gate_unlock(&pool->gate);
    }
    rushlight_pool_drain(pool);
    for (size_t spin = 0; RUSHLIGHT_LOAD(&pool->unfinished, ACQUIRE); spin++) {
        if (spin < RUSHLIGHT_POOL_SPINS) rushlight_pause();
        else rushlight_thread_yield();
    }
    RUSHLIGHT_STORE(&pool->is_busy, 0, RELEASE);
}

/* No call may be using the pool. */
RUSHLIGHT_POOL_API void rushlight_pool_destroy(rushlight_pool *pool) {
    if (!pool) return;
    rushlight_gate_lock(&pool->gate);
    pool->is_stopping = 1;
    rushlight_gate_wake(&pool->gate);
    rushlight_gate_unlock(&pool->gate);
    while (pool->helpers) rushlight_thread_join(pool->threads[--pool->helpers]);
    rushlight_gate_destroy(&pool->gate);
    rushlight_free(pool);
}

/* `threads` counts the caller's. It returns null if the system cannot give them. */
RUSHLIGHT_POOL_API rushlight_pool *rushlight_pool_create(size_t threads) {
    if (!threads || threads > (size_t)-1 / 2 / sizeof(rushlight_thread)) return NULL;
    rushlight_pool *pool = (rushlight_pool *)rushlight_allocate(sizeof *pool + threads * sizeof(rushlight_thread));
    if (!pool) return NULL;
    rushlight_gate_create(&pool->gate);
    pool->threads = (rushlight_thread *)(pool + 1);
    while (pool->helpers + 1 < threads && rushlight_thread_start(pool->threads + pool->helpers, pool)) pool->helpers++;
    if (pool->helpers + 1 == threads) return pool;
    rushlight_pool_destroy(pool);
    return NULL;
}

#endif
