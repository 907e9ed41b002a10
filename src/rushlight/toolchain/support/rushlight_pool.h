/* A pool of POSIX threads for libraries made by rushlight. Link with -pthread. Any number of models may share one.

       rushlight_pool *pool = rushlight_pool_create(4);
       NAME_use_threads(&context, 4, rushlight_pool_for, pool, memory, 3 * NAME_THREAD_BYTES);
       ...
       rushlight_pool_destroy(pool);

   A thread waits busily for about a tenth of a millisecond, as the next step usually comes sooner, and then sleeps. */
#ifndef RUSHLIGHT_POOL_H_INCLUDED
#define RUSHLIGHT_POOL_H_INCLUDED

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#ifndef RUSHLIGHT_POOL_API
#define RUSHLIGHT_POOL_API static inline
#endif

/* Its fields are private. */
typedef struct {
    void (*task)(void *job, size_t index);
    void *job;
    size_t unclaimed, unfinished, sleepers, helpers;
    int is_busy, is_stopping;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    pthread_t *threads;
} rushlight_pool;

enum { RUSHLIGHT_POOL_SPINS = 4000 };

static inline void rushlight_pool_pause(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

static inline void rushlight_pool_drain(rushlight_pool *pool) {
    size_t left = __atomic_load_n(&pool->unclaimed, __ATOMIC_RELAXED);
    while (left) {
        if (!__atomic_compare_exchange_n(&pool->unclaimed, &left, left - 1, 1, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            continue;
        pool->task(pool->job, left - 1);
        __atomic_fetch_sub(&pool->unfinished, 1, __ATOMIC_RELEASE);
        left = __atomic_load_n(&pool->unclaimed, __ATOMIC_RELAXED);
    }
}

/* Returns whether to go on. A sleeper is counted before it looks for work, and a caller looks for sleepers after it
   offers some, so one of them always sees the other. */
static inline int rushlight_pool_wait(rushlight_pool *pool) {
    for (int spin = 0; spin < RUSHLIGHT_POOL_SPINS; spin++, rushlight_pool_pause()) {
        if (__atomic_load_n(&pool->unclaimed, __ATOMIC_RELAXED)) return 1;
    }
    pthread_mutex_lock(&pool->lock);
    __atomic_fetch_add(&pool->sleepers, 1, __ATOMIC_SEQ_CST);
    if (!pool->is_stopping && !__atomic_load_n(&pool->unclaimed, __ATOMIC_SEQ_CST))
        pthread_cond_wait(&pool->wake, &pool->lock);
    __atomic_fetch_sub(&pool->sleepers, 1, __ATOMIC_SEQ_CST);
    int goes_on = !pool->is_stopping;
    pthread_mutex_unlock(&pool->lock);
    return goes_on;
}

static inline void *rushlight_pool_help(void *pool) {
    while (rushlight_pool_wait((rushlight_pool *)pool)) rushlight_pool_drain((rushlight_pool *)pool);
    return NULL;
}

/* Calls task(job, 0) to task(job, count - 1), and returns when all have. The caller works too, and does it all
   alone while the pool serves another. */
RUSHLIGHT_POOL_API void rushlight_pool_for(void *any_pool, size_t count, void (*task)(void *job, size_t index),
                                           void *job) {
    rushlight_pool *pool = (rushlight_pool *)any_pool;
    if (__atomic_exchange_n(&pool->is_busy, 1, __ATOMIC_ACQUIRE)) {
        while (count) task(job, --count);
        return;
    }
    pool->task = task, pool->job = job;
    __atomic_store_n(&pool->unfinished, count, __ATOMIC_RELAXED);
    __atomic_store_n(&pool->unclaimed, count, __ATOMIC_SEQ_CST);
    if (__atomic_load_n(&pool->sleepers, __ATOMIC_SEQ_CST)) {
        pthread_mutex_lock(&pool->lock);
        pthread_cond_broadcast(&pool->wake);
        pthread_mutex_unlock(&pool->lock);
    }
    rushlight_pool_drain(pool);
    for (size_t spin = 0; __atomic_load_n(&pool->unfinished, __ATOMIC_ACQUIRE); spin++) {
        if (spin < RUSHLIGHT_POOL_SPINS) rushlight_pool_pause();
        else sched_yield();
    }
    __atomic_store_n(&pool->is_busy, 0, __ATOMIC_RELEASE);
}

/* No call may be using the pool. */
RUSHLIGHT_POOL_API void rushlight_pool_destroy(rushlight_pool *pool) {
    if (!pool) return;
    pthread_mutex_lock(&pool->lock);
    pool->is_stopping = 1;
    pthread_cond_broadcast(&pool->wake);
    pthread_mutex_unlock(&pool->lock);
    while (pool->helpers) pthread_join(pool->threads[--pool->helpers], NULL);
    pthread_cond_destroy(&pool->wake), pthread_mutex_destroy(&pool->lock);
    free(pool->threads), free(pool);
}

/* `threads` counts the caller's. It returns null if the system cannot give them. */
RUSHLIGHT_POOL_API rushlight_pool *rushlight_pool_create(size_t threads) {
    rushlight_pool *pool = threads ? (rushlight_pool *)calloc(1, sizeof *pool) : NULL;
    if (!pool) return NULL;
    pthread_mutex_init(&pool->lock, NULL), pthread_cond_init(&pool->wake, NULL);
    pool->threads = (pthread_t *)calloc(threads, sizeof *pool->threads);
    while (pool->threads && pool->helpers + 1 < threads) {
        if (pthread_create(pool->threads + pool->helpers, NULL, rushlight_pool_help, pool)) break;
        pool->helpers++;
    }
    if (pool->threads && pool->helpers + 1 == threads) return pool;
    rushlight_pool_destroy(pool);
    return NULL;
}

#endif
