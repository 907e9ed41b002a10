/* The sanitized driver with a new thread for each task, so that ThreadSanitizer sees any two units that conflict. */
#include <pthread.h>
#include <stdlib.h>

enum { TASKS = 3 };

typedef struct {
    void (*task)(void *job, size_t index);
    void *job;
    size_t index;
} call;

static void *make(void *each) { return ((call *)each)->task(((call *)each)->job, ((call *)each)->index), NULL; }

static void on_new_threads(void *pool, size_t count, void (*task)(void *job, size_t index), void *job) {
    pthread_t threads[TASKS];
    call calls[TASKS];
    for (size_t i = 0; i < count; i++)
        calls[i] = (call){task, job, i}, pthread_create(threads + i, pool, make, calls + i);
    for (size_t i = 0; i < count; i++) pthread_join(threads[i], NULL);
}

#define THREADS                                                                                                        \
    (&(const rl_threads){on_new_threads, NULL, malloc(TASKS * model_THREAD_BYTES), getenv("ALONE") ? 1 : TASKS,        \
                         model_THREAD_BYTES})
#include "sanitized_driver.c"
