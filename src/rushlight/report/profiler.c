/* Wraps a library's source so that a clock is read between steps. */
#include <stdint.h>

static void profile_boundary(const uint8_t *next_step);
#define RL_STEP_BOUNDARY(next_step) profile_boundary(next_step)

#include "library.c"

static int (*profile_clock)(int, void *);
static struct { int64_t nanoseconds, runs; } *profile_times;
static int64_t profile_last;
static const uint8_t *profile_step;

/* `clock` is clock_gettime. Each step adds to `times`, at its own place in the table. */
void rl_profile_start(int (*clock)(int, void *), void *times) {
    profile_clock = clock;
    profile_times = times;
    profile_step = NULL;
}

static void profile_boundary(const uint8_t *next_step) {
    enum { MONOTONIC = 1 };
    int64_t time[2];
    if (!profile_clock) return;
    profile_clock(MONOTONIC, time);
    int64_t now = time[0] * 1000000000 + time[1];
    if (profile_step) {
        profile_times[profile_step - rl_steps].nanoseconds += now - profile_last;
        profile_times[profile_step - rl_steps].runs++;
    }
    profile_step = *next_step ? next_step : NULL;
    profile_last = now;
}
