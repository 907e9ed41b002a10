/* Runs a model that reads one sequence of ids and gives one vector: for embed and classify. */
#include "tasks/c/task.h"

/* The ids and their types are in the task's buffers. */
RL_INLINE int rl_run_sequence(NAME_context *context, size_t count, float *result) {
    const int32_t *ids = RL_BUFFER(int32_t, context, RL_IDS_AT), *types = RL_BUFFER(int32_t, context, RL_TYPES_AT);
    return NAME_forward(context, count, ids, types, result);
}

RL_FUNCTION int rl_run_ids(NAME_context *context, const int32_t *ids, const int32_t *types, size_t count,
                           float *result) {
    if (!ids) return RL_BAD_ARGUMENT;
    if (count > NAME_MAX_TOKENS) return RL_BAD_SIZE;
    for (size_t i = 0; i < count; i++) {
        RL_BUFFER(int32_t, context, RL_IDS_AT)[i] = ids[i];
        RL_BUFFER(int32_t, context, RL_TYPES_AT)[i] = types ? types[i] : 0;
    }
    return rl_run_sequence(context, count, result);
}

#if RL_HAS_TOKENIZER
RL_FUNCTION int rl_run_texts(NAME_context *context, rl_tokenizer *t, const rl_text *texts, int is_pair, float *result) {
    int32_t *ids = RL_BUFFER(int32_t, context, RL_IDS_AT), *types = RL_BUFFER(int32_t, context, RL_TYPES_AT);
    rl_size count;
    int status = rl_tokenize(t, texts, is_pair, 1, ids, types, NAME_MAX_TOKENS, &count);
    return status == RL_OK ? rl_run_sequence(context, (size_t)count, result) : status;
}
#endif
