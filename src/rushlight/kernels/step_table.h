/* Runs a table of steps. Each is a kernel's number, its amount of work, a count, and that many arguments.
   The last is for threads: the step's grain times RL_MOST_FIELDS, plus 1 more than the place of its scratch, if any.
   A count of 0 says that the step is like an earlier one. Then comes the distance back to that one's count, and
   for every 8 arguments, a byte with a bit for each that differs, followed by those.

   An argument is a number plus, perhaps, a slot: the address of the weights, the workspace, an input or an output,
   or a dynamic size. Numbers take seven bits a byte, high bits first, and the top bit says that more follow.
   The lowest bit of an argument says that a slot is added. If it is 0, the next says that the rest is complemented.
   Of those that have a slot, most are whole cache lines into slot 0 or 1: then the next bit is 0, and the third is the
   slot. In the others, the third bit says that the rest is complemented, and the slot's index follows. */

RL_REUSED uint64_t rl_read_number(const uint8_t **table) {
    uint64_t number = *(*table)++, byte;
    if (!RL_COMPACT && number < 0x80) return number;
    for (byte = number, number &= 0x7f; byte >= 0x80; number = number << 7 | (byte & 0x7f)) byte = *(*table)++;
    return number;
}

RL_REUSED uintptr_t rl_read_argument(const uint8_t **table, const uintptr_t *slots) {
    uint64_t code = rl_read_number(table);
    if (!(code & 1)) return (uintptr_t)(code & 2 ? ~(code >> 2) : code >> 2);
    if (!(code & 2)) return (uintptr_t)(code >> 3) * RL_ALIGNMENT + slots[code >> 2 & 1];
    return (uintptr_t)(code & 4 ? ~(code >> 3) : code >> 3) + slots[rl_read_number(table)];
}

/* rl_arguments and rl_dispatch are generated. */
typedef struct {
    rl_arguments arguments;
    rl_size room_for_sharing;
} rl_step_words;

RL_INLINE char *rl_word_at(rl_step_words *words, rl_size index) {
    return (char *)words + index * (rl_size)sizeof(rl_size);
}

RL_INLINE void rl_set_word(rl_step_words *words, rl_size index, uintptr_t word) {
    __builtin_memcpy(rl_word_at(words, index), &word, sizeof word);
}

#if RL_HAS_THREADS
#define RL_MOST_FIELDS 128

typedef struct {
    rl_job job;
    rl_size kernel, count, scratch;
    rl_step_words *words;
} rl_step_job;

static void rl_step_task(void *job, size_t index) {
    rl_step_job *s = job;
    rl_step_words own, *words = s->words;
    if (index && s->scratch) {
        for (rl_size i = 0; i < s->count; i++) __builtin_memcpy(rl_word_at(&own, i), rl_word_at(words, i), sizeof i);
        rl_set_word(words = &own, s->scratch - 1, (uintptr_t)rl_task_memory(job, index));
    }
    for (rl_size begin, end; rl_take_range(job, index, &begin, &end);) {
        rl_note_status(job, rl_dispatch(s->kernel, &words->arguments, begin, end));
    }
}
#endif

RL_INLINE int rl_run_step(rl_size kernel, rl_step_words *words, rl_size count, rl_size work,
                          const rl_threads *threads) {
#if RL_HAS_THREADS
    rl_size sharing;
    __builtin_memcpy(&sharing, rl_word_at(words, count - 1), sizeof sharing);
    rl_size grain = (rl_size)((size_t)sharing / RL_MOST_FIELDS);
    if (threads->count > 1 && grain && work / 2 >= grain) {
        rl_step_job s;
        s.kernel = kernel, s.count = count, s.scratch = sharing & (RL_MOST_FIELDS - 1), s.words = words;
        return rl_run_job(&s.job, threads, work, grain, rl_step_task);
    }
#endif
    return (void)count, (void)threads, rl_dispatch(kernel, &words->arguments, 0, work);
}

/* Returns how many there are. */
RL_INLINE rl_size rl_read_arguments(rl_step_words *words, const uint8_t **table, const uintptr_t *slots) {
    const uint8_t *next = *table, *changes = NULL;
    if (!*next) changes = next + 1, next -= rl_read_number(&changes);
    rl_size count = (rl_size)rl_read_number(&next);
    for (rl_size i = 0; i < count; i++) rl_set_word(words, i, rl_read_argument(&next, slots));
    for (rl_size first = 0; changes && first < count; first += 8) {
        for (unsigned differing = *changes++, i = 0; differing; differing >>= 1, i++) {
            if (differing & 1) rl_set_word(words, first + (rl_size)i, rl_read_argument(&changes, slots));
        }
    }
    *table = changes ? changes : next;
    return count;
}

/* Kernel 0 ends a run. */
static int rl_run(const uint8_t *table, const uintptr_t *slots, const rl_threads *threads) {
    RL_STEP_BOUNDARY(table);
    for (rl_size kernel; (kernel = (rl_size)rl_read_number(&table));) {
        rl_step_words words;
        rl_size work = (rl_size)rl_read_argument(&table, slots), count = rl_read_arguments(&words, &table, slots);
        int status = work ? rl_run_step(kernel, &words, count, work, threads) : RL_OK;
        if (status != RL_OK) return status;
        RL_STEP_BOUNDARY(table);
    }
    return RL_OK;
}
