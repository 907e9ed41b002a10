${own_weights}static const uint8_t rl_weights_header[] = {${weights_header}};

static const uint8_t rl_steps[] = {
${steps}
};

int ${name}_init(${name}_context *context, const void *weights, size_t weights_bytes, void *memory, size_t memory_bytes) {
    if (!context) return RL_BAD_ARGUMENT;
    context->weights = NULL;
    if (!RL_CPU_CAN_RUN) return RL_BAD_CPU;
    RL_CHOOSE_VARIANT(context);
${use_own_weights}    if (!rl_weights_match(weights, weights_bytes, ${name}_WEIGHTS_BYTES, rl_weights_header, sizeof rl_weights_header)) {
        return RL_BAD_WEIGHTS;
    }
    if (!memory || memory_bytes < ${name}_MEMORY_BYTES) return RL_BAD_MEMORY;
    context->weights = weights;
    context->memory = (char *)memory + (0 - (uintptr_t)memory) % ${alignment};
#if RL_HAS_THREADS
    context->threads.count = 1;
#endif
${first_seed}${task_init}    return ${initial_status};
}

#if RL_HAS_THREADS
int ${name}_use_threads(${name}_context *context, size_t count, __typeof__(context->threads.parallel_for) parallel_for,
    void *pool, void *memory, size_t memory_bytes) {
    if (!context || !context->weights) return RL_BAD_ARGUMENT;
    return rl_use_threads(&context->threads, count, parallel_for, pool, memory, memory_bytes, ${name}_THREAD_BYTES);
}
#endif

${entries}
