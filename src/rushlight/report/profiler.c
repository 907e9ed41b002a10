/* Wraps a library's source so that a clock is read between steps. */
#include <stdint.h>

static void profile_boundary(const uint8_t *next_step);
#define RL_STEP_BOUNDARY(next_step) profile_boundary(next_step)

#include "library.c"

static struct { int64_t ticks, runs; } *profile_times;
static int64_t profile_last;
static const uint8_t *profile_step;

/* The processor's own counter, which runs at a steady rate and is read alike on every system. */
int64_t rl_profile_ticks(void) {
#if defined(__x86_64__)
    uint32_t low, high;
    __asm__ volatile("lfence\n\trdtsc" : "=a"(low), "=d"(high) : : "memory");
    return (int64_t)((uint64_t)high << 32 | low);
#else
    int64_t ticks;
    __asm__ volatile("isb\n\tmrs %0, cntvct_el0" : "=r"(ticks) : : "memory");
    return ticks;
#endif
}

/* Each step adds to `times`, at its own place in the table, until that is null. */
void rl_profile_start(void *times) {
    profile_times = times;
    profile_step = NULL;
}

static void profile_boundary(const uint8_t *next_step) {
    if (!profile_times) return;
    int64_t now = rl_profile_ticks();
    if (profile_step) {
        profile_times[profile_step - rl_steps].ticks += now - profile_last;
        profile_times[profile_step - rl_steps].runs++;
    }
    profile_step = *next_step ? next_step : NULL;
    profile_last = now;
}
