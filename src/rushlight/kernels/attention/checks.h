/* What the attention kernels read and write. */
#include "kernels/attention/attention.h"
#include "kernels/attention/row_attention.h"
#include "kernels/gemm/checks.h"

/* The two attention kernels have these fields in common. `units` is the work of one head. */
#define RL_CHECK_QUERIES(units)                                                                          \
    RL_NEEDS(a->heads > 0 && a->group > 0 && a->queries > 0 && a->length >= 0);                          \
    int64_t batch = rl_blocks(work, rl_wide(a->heads) * (units)), shared = rl_blocks(a->heads, a->group);         \
    RL_READS(a->q, batch, a->q_batch, a->heads, a->q_head, a->queries, a->q_step, a->depth);             \
    RL_MAY_READ(a->mask, batch, a->mask_batch, a->heads, a->mask_head, a->queries, a->mask_step, a->length); \
    RL_WRITES(a->y, batch, a->y_batch, a->heads, a->y_head, a->queries, a->y_step, a->value_depth)

RL_FUNCTION void rl_f32_attention_check(rl_machine *m, const rl_f32_attention_args *a, rl_size work) {
    RL_CHECK_QUERIES(rl_blocks(a->queries, RL_QUERY_BLOCK));
    RL_READS(a->keys, batch, a->keys_batch, shared, a->keys_head, rl_packed_floats(a->length, a->depth));
    RL_READS(a->values, batch, a->values_batch, shared, a->values_head, rl_packed_floats(a->value_depth, a->length));
}

RL_FUNCTION void rl_f32_row_attention_check(rl_machine *m, const rl_f32_row_attention_args *a, rl_size work) {
    RL_CHECK_QUERIES(a->queries);
    RL_READS(a->keys, batch, a->keys_batch, shared, a->keys_head, a->length, a->keys_step, a->depth);
    RL_READS(a->values, batch, a->values_batch, shared, a->values_head, a->length, a->values_step, a->value_depth);
}
