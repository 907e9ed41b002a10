/* Shares a step's units of work between threads. A unit is computed alike wherever it runs, so results are the same
   for any number of them. rl_threads is the type of the context's field of that name. */
#define RL_MOST_THREADS 1024

typedef struct {
    const rl_threads *threads;
    rl_size work, grain; /* No range is shorter than `grain` units, but the last. */
    rl_size taken, from_end[2]; /* in grains: in all, and from the front and the back */
    int status;
    void (*task)(void *job, size_t index);
    size_t float_mode;
} rl_job;

/* Audio hosts flush subnormals on their own thread alone. Every task takes the caller's mode, so that bits agree. */
RL_INLINE void rl_run_task(void *any_job, size_t index) {
    rl_job *job = any_job;
    size_t own_mode = rl_swap_float_mode(&job->float_mode);
    job->task(job, index);
    rl_swap_float_mode(&own_mode);
}

/* Ranges shrink as the work runs out, so threads end together however late one starts. Every other task works from
   the back, so that a thread tends to get the part whose inputs it made, which are in its own cache. */
RL_INLINE int rl_take_range(rl_job *job, size_t index, rl_size *begin, rl_size *end) {
    const rl_size all = (job->work - 1) / job->grain + 1;
    rl_size taken = __atomic_load_n(&job->taken, __ATOMIC_RELAXED), grains;
    do {
        if (taken >= all) return 0;
        grains = rl_most((all - taken) / (2 * (rl_size)job->threads->count), 1);
    } while (!__atomic_compare_exchange_n(&job->taken, &taken, taken + grains, 1, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    rl_size first = __atomic_fetch_add(job->from_end + index % 2, grains, __ATOMIC_RELAXED);
    *begin = (index % 2 ? all - first - grains : first) * job->grain;
    *end = *begin + rl_least(grains * job->grain, job->work - *begin);
    RL_RANGE_BOUNDARY();
    return 1;
}

RL_INLINE void rl_note_status(rl_job *job, int status) {
    if (status != RL_OK) __atomic_store_n(&job->status, status, __ATOMIC_RELAXED);
}

/* Task 0 uses the context's own memory. */
RL_INLINE char *rl_task_memory(const rl_job *job, size_t index) {
    return job->threads->memory + (index - 1) * job->threads->bytes;
}

/* `job` is the first field of what `task` is given. */
RL_INLINE int rl_run_job(rl_job *job, const rl_threads *threads, rl_size work, rl_size grain,
                         void (*task)(void *job, size_t index)) {
    job->threads = threads, job->work = work, job->grain = grain, job->status = RL_OK;
    job->taken = job->from_end[0] = job->from_end[1] = 0;
    job->task = task, job->float_mode = rl_swap_float_mode(NULL);
    threads->parallel_for(threads->pool, (size_t)rl_least((rl_size)threads->count, work / grain), rl_run_task, job);
    return job->status;
}

/* `each` is the memory that a thread needs, of which RL_ALIGNMENT bytes are for aligning it. */
RL_INLINE int rl_use_threads(rl_threads *threads, size_t count, __typeof__(threads->parallel_for) parallel_for,
                             void *pool, void *memory, size_t memory_bytes, size_t each) {
    if (count - 1 >= RL_MOST_THREADS || (count > 1 && !parallel_for)) return RL_BAD_ARGUMENT;
    if (count > 1 && each && (!memory || memory_bytes / each < count - 1)) return RL_BAD_MEMORY;
    threads->parallel_for = parallel_for, threads->pool = pool, threads->count = count;
    threads->memory = (char *)(((uintptr_t)memory + RL_ALIGNMENT - 1) / RL_ALIGNMENT * RL_ALIGNMENT);
    threads->bytes = each ? each - RL_ALIGNMENT : 0;
    return RL_OK;
}
