/* After init, lets calls use up to `count` threads. The results are the same, bit for bit, for any count.
   `parallel_for` must call task(job, 0) to task(job, count - 1), in any order and on any threads, and return when all
   have; it never gets more tasks than there are threads. rushlight_pool.h has one, and `pool` is passed to it.
   `memory` has ${memory} for each thread but the first, and must outlive the context. */
int ${name}_use_threads(${name}_context *context, size_t count,
    void (*parallel_for)(void *pool, size_t count, void (*task)(void *job, size_t index), void *job), void *pool,
    void *memory, size_t memory_bytes);
