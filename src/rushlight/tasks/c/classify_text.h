/* The task classify, for a text or a pair. */
#include "tasks/c/labels.h"
#include "tasks/c/sequence.h"

int NAME_classify_ids(NAME_context *context, const int32_t *ids, const int32_t *types, size_t count, NAME_label *labels,
                      size_t label_count) {
    if (!rl_can_label(context, labels, label_count)) return RL_BAD_ARGUMENT;
    int status = rl_run_ids(context, ids, types, count, RL_BUFFER(float, context, RL_LOGITS_AT));
    return rl_best_labels(context, status, labels, label_count);
}

#if RL_HAS_TOKENIZER
int NAME_classify(NAME_context *context, const NAME_text *texts, size_t count, NAME_label *labels, size_t label_count) {
    if (!rl_can_label(context, labels, label_count) || !texts || count < 1 || count > 2) return RL_BAD_ARGUMENT;
    const NAME_text *last = texts + count - 1;
    if ((!texts->text && texts->bytes) || (!last->text && last->bytes)) return RL_BAD_ARGUMENT;
    rl_tokenizer t;
    rl_text given[2] = {rl_given_text(texts->text, texts->bytes), rl_given_text(last->text, last->bytes)};
    int status = rl_start_tokenizer(&t, context, texts->bytes > last->bytes ? texts->bytes : last->bytes);
    /* transformers takes an empty second text for none. */
    int is_pair = count == 2 && (last->bytes || RL_KEEPS_EMPTY_SECOND);
    if (status == RL_OK) status = rl_run_texts(context, &t, given, is_pair, RL_BUFFER(float, context, RL_LOGITS_AT));
    return rl_best_labels(context, status, labels, label_count);
}
#endif
