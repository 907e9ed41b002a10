/* Wraps a library's source so that a clock is read between steps. */
#include <stdint.h>

static int (*profile_clock)(int, void *);
static int64_t *profile_times;

/* `clock` is clock_gettime. `times` gets seconds and nanoseconds around each step of the next call. */
void rl_profile_start(int (*clock)(int, void *), int64_t *times) {
    profile_clock = clock;
    profile_times = times;
}

#define RL_MONOTONIC 1
#define RL_STEP_BOUNDARY() (profile_clock(RL_MONOTONIC, profile_times), profile_times += 2)

#include "library.c"
