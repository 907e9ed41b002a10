/* The task embed. Pooling and normalization are part of the model. */
#include "tasks/c/sequence.h"

int NAME_embed_ids(NAME_context *context, const int32_t *ids, size_t count, float *embedding) {
    return rl_is_ready(context) ? rl_run_ids(context, ids, NULL, count, embedding) : RL_BAD_ARGUMENT;
}

#if RL_HAS_TOKENIZER
int NAME_embed(NAME_context *context, const NAME_text *texts, size_t count, float *embeddings) {
    if (!rl_is_ready(context) || (count && !(texts && embeddings))) return RL_BAD_ARGUMENT;
    int status = RL_OK;
    for (size_t i = 0; i < count && status == RL_OK; i++) {
        rl_tokenizer t;
        rl_text text = rl_given_text(texts[i].text, texts[i].bytes);
        rl_text prompt = rl_table_text(rl_tables(context), RL_PROMPT);
        if (!texts[i].text && texts[i].bytes) return RL_BAD_ARGUMENT;
        if ((status = rl_start_tokenizer(&t, context, texts[i].bytes))) break;
        if (RL_PROMPT) text = rl_keep_text(&t, rl_put_text(rl_put_text(t.scratch, prompt), text));
        status = rl_run_texts(context, &t, &text, 0, embeddings + i * NAME_WIDTH);
    }
    return status;
}
#endif
