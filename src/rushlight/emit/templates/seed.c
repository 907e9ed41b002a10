int ${name}_seed(${name}_context *context, uint64_t seed) {
    if (!context || !context->weights) return RL_BAD_ARGUMENT;
    *(uint64_t *)((uintptr_t)context->memory + ${seed_offset}) = seed;
    *(uint64_t *)((uintptr_t)context->memory + ${draws_offset}) = 0;
    return RL_OK;
}
