/* libFuzzer's harness for the model loader. Whatever the file holds, nothing outside its buffers may be touched. */
#include <sanitizer/asan_interface.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

#include "rushlight.h"

enum { MOST_MEMORY = 1 << 20, MOST_TENSORS = 8, HEADER_WORDS = 8 };

static void *allocations[6 * MOST_TENSORS + 2];
static size_t allocation_count;
static sigjmp_buf out_of_time;
static _Thread_local volatile sig_atomic_t is_running; /* The timer may interrupt a thread of libFuzzer's. */

/* Exactly sized, with small numbers in it, which make good indices. */
static void *allocate(size_t bytes) {
    is_running = 0; /* A jump out of the allocator would leak. */
    unsigned char *memory = allocations[allocation_count++] = calloc(bytes, 1);
    is_running = 1;
    for (size_t i = 0; i < bytes && i < 4096; i += 8) memory[i] = i / 8 % 3;
    return memory;
}

/* A valid file may loop for ever. The runtime holds no lock and no resource, so it can simply be left. */
static void stop(int signal) {
    (void)signal;
    if (is_running) siglongjmp(out_of_time, 1);
}

static int touch_tensors(void *user, const rushlight_call *call) {
    for (size_t i = 0; i < call->input_count; i++) {
        const rushlight_tensor *t = call->inputs + i;
        if (t->bytes) *(volatile char *)user = ((char *)t->data)[0] + ((char *)t->data)[t->bytes - 1];
    }
    for (size_t i = 0; i < call->output_count; i++) {
        if (call->outputs[i].bytes) memset(call->outputs[i].data, 1, call->outputs[i].bytes);
    }
    return rushlight_OK;
}

/* With `shrunk` at 1, each input's first axis is shorter, which a dynamic model accepts. At 2, outputs lack room. */
static void run(rushlight_context *context, int shrunk) {
    rushlight_tensor inputs[MOST_TENSORS], outputs[MOST_TENSORS];
    size_t ins = 0, outs = 0;
    const char *name, *backend;
    for (; ins < MOST_TENSORS && !rushlight_input(context, "forward", ins, inputs + ins, &name); ins++) {
        rushlight_tensor *t = inputs + ins;
        if (t->bytes > MOST_MEMORY || strlen(name) > MOST_MEMORY) return;
        if (shrunk == 1 && t->rank && t->shape[0] > 1) t->bytes -= t->bytes / t->shape[0], t->shape[0]--;
        t->data = allocate(t->bytes);
    }
    for (; outs < MOST_TENSORS && !rushlight_output(context, "forward", outs, outputs + outs, NULL); outs++) {
        if (outputs[outs].bytes > MOST_MEMORY) return;
        if (shrunk == 2) outputs[outs].bytes /= 2;
        outputs[outs].data = allocate(outputs[outs].bytes);
    }
    if (rushlight_run(context, "forward", inputs, ins, outputs, outs) == rushlight_BAD_KERNEL) {
        if (rushlight_missing(context, &name, &backend) || strlen(name) + strlen(backend) > MOST_MEMORY) abort();
    }
}

static void load_and_run(const void *file, size_t bytes, char *memory, size_t needed) {
    static char sink;
    static const rushlight_kernel bound = {"bound", "CPU", touch_tensors, &sink};
    rushlight_context context;
    if (rushlight_init(&context, file, bytes, memory, needed) || rushlight_use_kernels(&context, &bound, 1)) return;
    for (int shrunk = 0; shrunk < 3; shrunk++) run(&context, shrunk);
}

int LLVMFuzzerTestOneInput(const unsigned char *data, size_t bytes) {
    size_t needed;
    if (rushlight_memory_bytes(data, bytes, &needed) || needed > MOST_MEMORY) return 0;
    char *memory;
    if (posix_memalign((void **)&memory, 64, needed)) abort();
    allocations[allocation_count++] = memset(memory, 0, needed);
    ASAN_POISON_MEMORY_REGION(memory + needed - 63, 63); /* Aligned memory needs none of the slack. */

    struct itimerval limit = {{0, 8000}, {0, 8000}};
    signal(SIGVTALRM, stop);
    setitimer(ITIMER_VIRTUAL, &limit, NULL);
    if (!sigsetjmp(out_of_time, 1)) is_running = 1, load_and_run(data, bytes, memory, needed);
    is_running = 0;
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){0}, NULL);
    while (allocation_count) free(allocations[--allocation_count]);
    return 0;
}

size_t LLVMFuzzerMutate(unsigned char *data, size_t bytes, size_t most);

/* Most changes to bytes are refused at once. These change whole words, mostly to values that are nearly right. */
size_t LLVMFuzzerCustomMutator(unsigned char *data, size_t bytes, size_t most, unsigned seed) {
    static const int64_t edges[] = {0, 1, 2, 3, 4, -1, -2, 32, 128, 1 << 17, 0xfffffffe, 0x100000000, -0x100000000,
                                    1 << 29, 1 << 30, 0x7ffffffe, -0x7ffffffe,
                                    (int64_t)1 << 61, (int64_t)1 << 62, INT64_MAX - 1, INT64_MIN};
    int64_t *words = (int64_t *)data;
    size_t count = bytes / 8;
    if (count <= HEADER_WORDS || rand_r(&seed) % 16 == 0) return LLVMFuzzerMutate(data, bytes, most);
    for (int changes = 1 + rand_r(&seed) % 2; changes; changes--) {
        /* The weights come first, and matter least. */
        size_t near_end = count - 1 - (size_t)rand_r(&seed) % (count < 600 ? count : 600);
        int64_t *word = words + (rand_r(&seed) % 4 ? near_end : (size_t)rand_r(&seed) % count);
        switch (rand_r(&seed) % 6) {
        case 0: *word = edges[rand_r(&seed) % (sizeof edges / sizeof *edges)]; break;
        case 1: *word = words[count - 1 - (size_t)rand_r(&seed) % (count < 600 ? count : 600)]; break;
        case 2: *word = (int64_t)(0 - (uint64_t)*word); break;
        case 3: *word = (int64_t)((uint64_t)*word << 1); break;
        case 4: *word = (int64_t)((uint64_t)*word + (uint64_t)(rand_r(&seed) % 3 - 1)); break;
        default: *word = (int64_t)((uint64_t)*word + (uint64_t)(2 * (rand_r(&seed) % 9 - 4)));
        }
    }
    return bytes;
}
