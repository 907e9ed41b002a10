/* Wraps a library's source so that one thread does every thread's work, and notes when each range of units starts. */
static void note(long is_range);
#define RL_STEP_BOUNDARY(next_step) note(0)
#define RL_RANGE_BOUNDARY() note(1)

#include "model.c"

static int (*read_clock)(int, void *);
static struct { int64_t is_range, seconds, nanoseconds; } *events, *events_end;

static void note(long is_range) {
    enum { MONOTONIC = 1 };
    if (events == events_end) return;
    events->is_range = is_range, read_clock(MONOTONIC, &events->seconds), events++;
}

/* `clock` is clock_gettime. */
void start_noting(int (*clock)(int, void *), void *room, size_t count) {
    read_clock = clock, events = room, events_end = events + count;
}

void serial_for(void *pool, size_t count, void (*task)(void *job, size_t index), void *job) {
    for (size_t index = 0; index < count; index++) task(job, index);
    (void)pool;
}
