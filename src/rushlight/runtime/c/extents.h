/* How a kernel declares what it reads and writes. Each has a NAME_check in its family's checks.h, which runs first. */
#include "runtime/c/machine.h"

/* Every product in a check starts from 64 bits, as a size may have only 32. */
RL_INLINE int64_t rl_wide(rl_size size) { return size; }

/* Past 2^62, products stay there, and so fit no buffer. */
RL_FUNCTION int64_t rl_times(int64_t a, int64_t b) {
    const int64_t most = (int64_t)1 << 62;
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) || product > most || product < -most ? most : product;
}

RL_INLINE const rl_region *rl_region_of(const rl_machine *m, const void *argument) {
    return m->regions + ((const rl_size *)argument - m->words);
}

/* The word alone cannot say: a dry run has no tensors, so there an address in one looks like a small number. */
RL_INLINE int rl_is_number(const rl_machine *m, const void *argument) {
    return rl_region_of(m, argument)->place == RL_NUMBER;
}

/* What steers a kernel's addresses must not change after its check, and the file cannot. */
RL_INLINE int rl_is_in_file(const rl_machine *m, const void *argument) {
    return rl_region_of(m, argument)->place == RL_IN_FILE;
}

/* Adds one loop to the lowest and the highest element reached. A span that has overflowed is 2^62 or more. */
typedef struct {
    int64_t low, high;
    int is_empty;
} rl_span;

RL_FUNCTION void rl_extend(rl_machine *m, rl_span *span, int64_t count, int64_t step) {
    span->is_empty |= !rl_holds(m, count >= 0) || count == 0;
    int64_t reach = count > 0 ? rl_times(count - 1, step) : 0, most = (int64_t)1 << 61;
    if (reach < 0) span->low = rl_most(span->low + reach, -most);
    else span->high = rl_least(span->high + reach, most);
}

enum { RL_READ = 0, RL_WRITE = 1, RL_IF_GIVEN = 2 };

RL_FUNCTION void rl_check_span(rl_machine *m, const rl_region *r, const rl_span *span, rl_size bytes, int use) {
    if (span->is_empty || (use & RL_IF_GIVEN && r->place == RL_NUMBER && r->offset == 0)) return;
    rl_holds(m, rl_below(r->offset, r->bytes) && (r->is_writable || !(use & RL_WRITE)) &&
                    rl_has_element(r, (uint64_t)r->offset + (uint64_t)rl_times(span->low, bytes), bytes) &&
                    rl_has_element(r, (uint64_t)r->offset + (uint64_t)rl_times(span->high, bytes), bytes));
}

RL_FUNCTION void rl_touches(rl_machine *m, const void *argument, rl_size bytes, int use, const int64_t *loops,
                            size_t numbers) {
    rl_span span = {0, 0, 0};
    for (size_t i = 0; i < numbers; i += 2) rl_extend(m, &span, loops[i], i + 1 < numbers ? loops[i + 1] : 1);
    rl_check_span(m, rl_region_of(m, argument), &span, bytes, use);
}

/* After the pointer come a count and a step for each loop. The last step may be left out if it is 1. */
#define RL_TOUCHES(pointer, bytes, use, ...)                                     \
    do {                                                                         \
        const int64_t loops[] = {__VA_ARGS__};                                   \
        rl_touches(m, &(pointer), bytes, use, loops, sizeof loops / sizeof *loops); \
    } while (0)
#define RL_READS(pointer, ...) RL_TOUCHES(pointer, sizeof *(pointer), RL_READ, __VA_ARGS__)
#define RL_MAY_READ(pointer, ...) RL_TOUCHES(pointer, sizeof *(pointer), RL_READ | RL_IF_GIVEN, __VA_ARGS__)
#define RL_WRITES(pointer, ...) RL_TOUCHES(pointer, sizeof *(pointer), RL_WRITE, __VA_ARGS__)
#define RL_MAY_WRITE(pointer, ...) RL_TOUCHES(pointer, sizeof *(pointer), RL_WRITE | RL_IF_GIVEN, __VA_ARGS__)
#define RL_NEEDS(condition) \
    if (!rl_holds(m, condition)) return

/* Comes ahead of a hand-written kernel's check. Every number fits 32 bits, so a product of two cannot overflow.
   `pointers` has a bit for each field that is one, or is an activation. */
RL_FUNCTION int rl_has_fields(rl_machine *m, rl_size count, uint64_t pointers, rl_size work) {
    int fits = m->count == count && work == (int32_t)work;
    for (rl_size i = 0; i < count && fits; i++) {
        fits = m->regions[i].place == RL_NUMBER ? m->words[i] == (int32_t)m->words[i] : pointers >> i & 1;
    }
    return rl_holds(m, fits);
}

/* With 32-bit sizes, a kernel's own sums need room too. `exempt` has a bit for each field that is not a size. */
RL_INLINE int rl_has_room_for_sums(rl_machine *m, uint64_t exempt, rl_size work) {
    if (!RL_IS_32_BIT) return 1;
    int fits = work < RL_MOST_SIZE;
    for (rl_size i = 0; i < m->count; i++, exempt >>= 1) {
        fits &= (exempt & 1) || (-RL_MOST_SIZE < m->words[i] && m->words[i] < RL_MOST_SIZE);
    }
    return rl_holds(m, fits);
}

/* Each step is checked once before it runs: in the dry run if it is the same in every call, and else in each call.
   It varies if it reads a variable, or a tensor that is smaller or less aligned than the dry run took it to be.
   A tensor's address does not count, so a check may look at a pointer's region but never at its value. */
RL_INLINE int rl_must_check(const rl_machine *m) { return !m->status && m->is_dry != m->is_varied; }
