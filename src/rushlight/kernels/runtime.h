/* Runs a table of steps. Each is a kernel's number, its amount of work, a count, and that many arguments.

   An argument is a number plus, perhaps, a slot: the address of the weights, the workspace, an input or an output,
   or a dynamic size. Numbers take seven bits a byte, low bits first, and the top bit says that more follow.
   The lowest bit of an argument says that a slot's index follows, and the next that the rest is complemented. */

RL_INLINE uint64_t rl_read_number(const uint8_t **table) {
    uint64_t number = *(*table)++;
    if (number < 0x80) return number;
    number &= 0x7f;
    for (int shift = 7;; shift += 7) {
        uint64_t byte = *(*table)++;
        number |= (byte & 0x7f) << shift;
        if (byte < 0x80) return number;
    }
}

RL_INLINE uintptr_t rl_read_argument(const uint8_t **table, const uintptr_t *slots) {
    uint64_t code = rl_read_number(table);
    uintptr_t number = (uintptr_t)(code & 2 ? ~(code >> 2) : code >> 2);
    return code & 1 ? number + slots[rl_read_number(table)] : number;
}

/* A profiler defines this to read a clock. */
#ifndef RL_STEP_BOUNDARY
#define RL_STEP_BOUNDARY(next_step)
#endif

/* rl_arguments and rl_dispatch are generated. Kernel 0 ends a run. */
static int rl_run(const uint8_t *table, const uintptr_t *slots) {
    RL_STEP_BOUNDARY(table);
    for (rl_size kernel; (kernel = (rl_size)rl_read_number(&table));) {
        rl_arguments arguments;
        rl_size work = (rl_size)rl_read_argument(&table, slots), count = (rl_size)rl_read_number(&table);
        for (rl_size i = 0; i < count; i++) {
            uintptr_t word = rl_read_argument(&table, slots);
            __builtin_memcpy((char *)&arguments + i * (rl_size)sizeof word, &word, sizeof word);
        }
        int status = work ? rl_dispatch(kernel, &arguments, 0, work) : RL_OK;
        if (status != RL_OK) return status;
        RL_STEP_BOUNDARY(table);
    }
    return RL_OK;
}

/* Whether `weights` is whole and starts with `header`, which holds the format's version and the model's fingerprint. */
RL_INLINE int rl_weights_match(const void *weights, size_t bytes, size_t needed, const uint8_t *header, size_t length) {
    if (!weights || (uintptr_t)weights % 8 || bytes < needed) return 0;
    for (size_t i = 0; i < length; i++) {
        if (((const uint8_t *)weights)[i] != header[i]) return 0;
    }
    return 1;
}

/* Takes a size from the data, if it is in range. */
RL_INLINE int rl_settle(rl_size *size, int64_t value, int64_t low, int64_t high) {
    *size = (rl_size)value;
    return value >= low && value <= high && *size == value;
}
