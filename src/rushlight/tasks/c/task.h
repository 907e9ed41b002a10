/* What every task shares. NAME stands for the library's name, and tasks/sources.py defines the constants. */
#include "tasks/c/tables.h"

#define RL_SESSION_BYTES 256 /* for what a task remembers between calls */
#define RL_BUFFER(type, context, offset) ((type *)(void *)((char *)(context)->memory + (offset)))

RL_INLINE int rl_is_ready(const NAME_context *context) { return context && context->weights; }

RL_INLINE const uint8_t *rl_tables(const NAME_context *context) {
    return (const uint8_t *)context->weights + RL_TABLES_AT;
}

RL_INLINE const uint32_t *rl_task_table(const NAME_context *context, uint32_t offset) {
    return rl_table(rl_tables(context), offset);
}

/* The model's workspace, which is free between its calls. */
RL_INLINE void *rl_scratch(const NAME_context *context) { return RL_BUFFER(char, context, RL_SCRATCH_AT); }
