/* Wraps a library's source so that counter.c sees where each step starts. The monitor has count_mark. */
void count_mark(const void *address);
#define RL_STEP_BOUNDARY(next_step) count_mark(next_step)

#include "library.c"

int rl_mark_table(uintptr_t nothing) { return (void)nothing, count_mark(rl_steps), 0; }
