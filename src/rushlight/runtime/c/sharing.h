/* Runs a checked step of a hand-written kernel, on the caller's threads if it has given any. */
#include "runtime/c/machine.h"

typedef int rl_any_kernel(const rl_size *words, rl_size begin, rl_size end);

#if RL_HAS_THREADS
typedef struct {
    rl_job job;
    const rl_machine *m;
    rl_any_kernel *kernel;
    rl_size scratch;
} rl_kernel_job;

/* A thread's memory is laid out as the context's, so its registers and its scratch are at the same offsets. */
static void rl_kernel_task(void *job, size_t index) {
    const rl_kernel_job *k = job;
    const rl_machine *m = k->m;
    rl_size words[64], moved = index ? (rl_size)((uintptr_t)rl_task_memory(job, index) - (uintptr_t)m->registers) : 0;
    rl_recipe recipe;
    for (rl_size i = 0; i < m->count; i++) {
        words[i] = (rl_size)((uintptr_t)m->words[i] + (uintptr_t)(i == k->scratch ? moved : 0));
        if (m->regions[i].place != RL_RECIPE) continue;
        recipe.last = m->recipe.last, recipe.lanes = m->recipe.lanes, recipe.register_bytes = m->recipe.register_bytes;
        recipe.registers = (char *)((uintptr_t)m->recipe.registers + (uintptr_t)moved), words[i] = (rl_size)&recipe;
    }
    for (rl_size begin, end; rl_take_range(job, index, &begin, &end);) rl_note_status(job, k->kernel(words, begin, end));
}
#endif

/* `scratch` is the place of that field, or -1. Threads could not each have their own of one outside the workspace. */
RL_FUNCTION void rl_run_kernel(rl_machine *m, rl_any_kernel *kernel, rl_size work, rl_size scratch) {
#if RL_HAS_THREADS
    if (m->context->threads.count > 1 && work > 1 && (scratch < 0 || m->regions[scratch].place == RL_IN_WORKSPACE)) {
        rl_kernel_job k;
        k.m = m, k.kernel = kernel, k.scratch = scratch;
        m->status = rl_run_job(&k.job, &m->context->threads, work, 1, rl_kernel_task);
        return;
    }
#endif
    (void)scratch, m->status = kernel(m->words, 0, work);
}
