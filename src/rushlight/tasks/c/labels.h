/* A classifier's logits to its best labels, scored as transformers' pipelines score them. */
#include "tasks/c/scores.h"
#include "tasks/c/task.h"

enum rl_scoring { RL_AS_LOGIT, RL_BY_SIGMOID, RL_BY_SOFTMAX };

RL_INLINE int rl_can_label(const NAME_context *context, const NAME_label *labels, size_t count) {
    return rl_is_ready(context) && labels && count <= NAME_LABELS;
}

/* Takes the status of the model's call, which wrote the logits, and passes it on. */
RL_FUNCTION int rl_best_labels(const NAME_context *context, int status, NAME_label *labels, size_t count) {
    if (status != RL_OK) return status;
    const float *logits = RL_BUFFER(float, context, RL_LOGITS_AT);
    float highest = logits[rl_best_score(logits, 0, NAME_LABELS)], total = 0;
    rl_heap ranking = {rl_scratch(context), 0};
    for (int32_t i = 0; i < NAME_LABELS; i++) {
        rl_heap_push(&ranking, rl_rank_key(logits[i], i));
        if (RL_SCORING == RL_BY_SOFTMAX) total += rl_scalar_exp(logits[i] - highest);
    }
    for (NAME_label *label = labels; label < labels + count; label++) {
        label->index = (int32_t)(uint32_t)rl_heap_pop(&ranking);
        uint32_t name = rl_task_table(context, RL_LABEL_NAMES)[label->index];
        label->name = (const char *)rl_table_text(rl_tables(context), name).bytes;
        float logit = label->score = label->logit = logits[label->index];
        if (RL_SCORING == RL_BY_SOFTMAX) label->score = rl_scalar_exp(logit - highest) / total;
        if (RL_SCORING == RL_BY_SIGMOID) {
            float odds = rl_scalar_exp(logit < 0 ? logit : -logit);
            label->score = (logit < 0 ? odds : 1) / (1 + odds);
        }
    }
    return RL_OK;
}
