/* Runs a table of steps. Each is a kernel's number, its amount of work, a count, and that many arguments.

   An argument is a number plus, perhaps, a slot: the address of the weights, the workspace, an input or an output,
   or a dynamic size. Numbers take seven bits a byte, high bits first, and the top bit says that more follow.
   The lowest bit of an argument says that a slot's index follows, and the next that the rest is complemented. */

RL_REUSED uint64_t rl_read_number(const uint8_t **table) {
    uint64_t number = *(*table)++, byte;
    if (!RL_COMPACT && number < 0x80) return number;
    for (byte = number, number &= 0x7f; byte >= 0x80; number = number << 7 | (byte & 0x7f)) byte = *(*table)++;
    return number;
}

RL_REUSED uintptr_t rl_read_argument(const uint8_t **table, const uintptr_t *slots) {
    uint64_t code = rl_read_number(table);
    uintptr_t number = (uintptr_t)(code & 2 ? ~(code >> 2) : code >> 2);
    return code & 1 ? number + slots[rl_read_number(table)] : number;
}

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
