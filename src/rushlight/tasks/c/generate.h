/* The task generate. The context remembers which tokens the cache holds, and reads only those that differ. */
#include "tasks/c/sampling.h"
#include "tasks/c/task.h"

typedef struct {
    NAME_options options;
    rl_size length, prompt_length; /* of the history, in tokens */
    rl_size source_length;         /* of the encoder's output */
    rl_size scored_length;         /* of the prompt whose scores are kept, or 0 */
#if RL_HAS_TOKENIZER
    rl_speller speller;
#endif
} rl_generation;
_Static_assert(sizeof(rl_generation) <= RL_SESSION_BYTES, "a session must fit its buffer");

RL_INLINE int rl_are_options_valid(const NAME_options *options) {
    return options->temperature >= 0 && options->temperature < RL_INFINITY && options->top_p > 0 &&
           options->top_p <= 1 && options->repetition_penalty > 0 && options->repetition_penalty < RL_INFINITY &&
           options->stop_count <= sizeof options->stop_tokens / sizeof *options->stop_tokens;
}

/* Brings the cache up to the end of the history, and scores what may follow.
   A prompt's scores are kept, so that the same prompt and seed give the same answer, bit for bit. */
RL_INLINE int rl_score_history(NAME_context *context, rl_generation *g, float *scores) {
    const int32_t *history = RL_BUFFER(int32_t, context, RL_HISTORY_AT);
    float *kept = RL_BUFFER(float, context, RL_PROMPT_SCORES_AT);
    const uint8_t *unread = (const uint8_t *)history;
    int is_prompt = g->length == g->prompt_length;
    for (size_t count; context->cached < (size_t)g->length; context->cached += count) {
        size_t seen = context->cached + 1;
        count = (size_t)rl_least(g->length - (rl_size)context->cached, RL_CHUNK);
#if RL_HAS_ENCODER
        int status = NAME_decode(context, seen, (size_t)g->source_length, history + seen - 1, unread, unread, scores);
#else
        int status = NAME_decode(context, count, seen, history + seen - 1, unread, is_prompt ? kept : scores);
#endif
        if (status != RL_OK) return status;
    }
    if (is_prompt && !RL_HAS_ENCODER) {
        g->scored_length = g->length;
        for (int32_t i = 0; i < RL_SCORE_COUNT; i++) scores[i] = kept[i];
    }
    return RL_OK;
}

/* The penalty and the repository's own rules, in the order of transformers' logits processors. */
RL_INLINE void rl_adjust_scores(const NAME_context *context, const rl_generation *g, float *scores) {
    const int32_t *history = RL_BUFFER(int32_t, context, RL_HISTORY_AT);
    rl_size length = g->length, made = length - g->prompt_length;
    float penalty = g->options.repetition_penalty, *before = rl_scratch(context);
    for (rl_size i = 0; penalty != 1 && i < length; i++) before[i] = scores[history[i]];
    for (rl_size i = 0; penalty != 1 && i < length; i++) {
        scores[history[i]] = before[i] < 0 ? before[i] * penalty : before[i] / penalty;
    }
    for (rl_size end = RL_NO_REPEATED_NGRAM - 1; RL_NO_REPEATED_NGRAM && end < length; end++) {
        rl_size same = 1;
        while (same < RL_NO_REPEATED_NGRAM && history[end - same] == history[length - same]) same++;
        if (same == RL_NO_REPEATED_NGRAM) scores[history[end]] = -RL_INFINITY;
    }
    if (length < RL_MIN_LENGTH || made < RL_MIN_NEW_TOKENS) {
        rl_rule_out_listed(scores, rl_task_table(context, RL_STOP_TOKENS));
    }
    int32_t forced = length == 1 ? RL_FORCED_FIRST : -1;
    if (RL_FORCED_LAST >= 0 && (size_t)made + 1 == g->options.max_tokens) forced = RL_FORCED_LAST;
    if (forced >= 0) rl_rule_out(scores, 0, RL_SCORE_COUNT), scores[forced] = 0;
    rl_rule_out_listed(scores, rl_task_table(context, RL_SUPPRESSED));
    if (made == (RL_FORCED_FIRST >= 0 && g->prompt_length == 1)) {
        rl_rule_out_listed(scores, rl_task_table(context, RL_SUPPRESSED_FIRST));
    }
}

RL_INLINE int32_t rl_why_finished(const NAME_context *context, const rl_generation *g, int32_t token) {
    int is_stop = token >= 0 && rl_is_listed(rl_task_table(context, RL_STOP_TOKENS), token);
    for (uint32_t i = 0; i < g->options.stop_count; i++) is_stop |= token >= 0 && token == g->options.stop_tokens[i];
    if (is_stop) return NAME_AT_STOP_TOKEN;
    if ((size_t)(g->length - g->prompt_length) >= g->options.max_tokens) return NAME_AT_MAX_TOKENS;
    return g->length > NAME_MAX_TOKENS ? NAME_AT_FULL_CONTEXT : NAME_GOES_ON;
}

int NAME_next(NAME_context *context, NAME_piece *piece) {
    if (!rl_is_ready(context) || !context->is_answering || !piece) return RL_BAD_ARGUMENT;
    rl_generation *g = RL_BUFFER(rl_generation, context, RL_SESSION_AT);
    const NAME_options *options = &g->options;
    float *scores = RL_BUFFER(float, context, RL_SCORES_AT);
    piece->token = -1, piece->text = "", piece->bytes = 0;
    context->is_answering = 0;
    if (options->max_tokens) {
        int status = rl_score_history(context, g, scores);
        if (status != RL_OK) return status;
        rl_adjust_scores(context, g, scores);
        piece->token = rl_sample(scores, RL_SCORE_COUNT, options->temperature, options->top_k, options->top_p,
                                 rl_real_value(RL_MIN_P_BITS), &g->options.seed, rl_scratch(context));
        RL_BUFFER(int32_t, context, RL_HISTORY_AT)[g->length++] = piece->token;
    }
    piece->finish = rl_why_finished(context, g, piece->token);
    context->is_answering = !piece->finish;
#if RL_HAS_TOKENIZER
    int is_text = piece->token >= 0 && piece->finish != NAME_AT_STOP_TOKEN;
    if (is_text && !rl_is_listed(rl_task_table(context, RL_SPECIAL_TOKENS), piece->token)) {
        rl_spell(&g->speller, rl_tables(context), piece->token);
    }
    rl_text text = rl_take_text(&g->speller, piece->finish);
    piece->text = (const char *)text.bytes, piece->bytes = (size_t)text.count;
#endif
    return RL_OK;
}

/* Makes the prompt the history. What the cache holds of its start stays there. */
RL_INLINE int rl_take_prompt(NAME_context *context, rl_generation *g, const int32_t *ids, rl_size count) {
    int32_t *history = RL_BUFFER(int32_t, context, RL_HISTORY_AT);
#if RL_HAS_ENCODER
    context->cached = 0, history[0] = RL_FIRST_TOKEN;
    g->source_length = count, g->length = g->prompt_length = 1;
    return NAME_encode(context, (size_t)count, ids);
#else
    rl_size same = 0;
    while (same < count && same < (rl_size)context->cached && history[same] == ids[same]) same++;
    if (same < count || g->scored_length != count) same = rl_least(same, count - 1), g->scored_length = 0;
    for (rl_size i = same; i < count; i++) history[i] = ids[i];
    context->cached = (size_t)same, g->length = g->prompt_length = count;
    return RL_OK;
#endif
}

int NAME_generate_ids(NAME_context *context, const int32_t *ids, size_t count, const NAME_options *options,
                      NAME_callback callback, void *user) {
    static const NAME_options defaults = NAME_DEFAULT_OPTIONS;
    static const int32_t first[] = {RL_FIRST_TOKEN};
    if (!options) options = &defaults;
    if (!rl_is_ready(context) || (!ids && count) || !rl_are_options_valid(options)) return RL_BAD_ARGUMENT;
    context->is_answering = 0;
    if (!count && !RL_HAS_ENCODER && RL_FIRST_TOKEN >= 0) ids = first, count = 1;
    if (!count || count > NAME_MAX_TOKENS) return RL_BAD_SIZE;
    for (size_t i = 0; i < count; i++) {
        if (ids[i] < 0 || ids[i] >= RL_PROMPT_VOCABULARY) return RL_BAD_INDEX;
    }
    rl_generation *g = RL_BUFFER(rl_generation, context, RL_SESSION_AT);
    rl_copy_words(&g->options, options, sizeof *options);
    int status = rl_take_prompt(context, g, ids, (rl_size)count);
#if RL_HAS_TOKENIZER
    /* The answer goes on from the prompt's text, if that has any. */
    const uint32_t *special = rl_task_table(context, RL_SPECIAL_TOKENS);
    size_t unspelled = 0;
    while (!RL_HAS_ENCODER && unspelled < count && rl_is_listed(special, ids[unspelled])) unspelled++;
    rl_start_speller(&g->speller, RL_BUFFER(uint8_t, context, RL_SPELLED_AT), !RL_HAS_ENCODER && unspelled < count);
#endif
    context->is_answering = status == RL_OK;
    for (NAME_piece piece; callback && context->is_answering;) {
        if ((status = NAME_next(context, &piece)) == RL_OK && callback(user, &piece)) context->is_answering = 0;
    }
    return status;
}

#if RL_HAS_TOKENIZER
int NAME_generate(NAME_context *context, const char *prompt, size_t bytes, const NAME_options *options,
                  NAME_callback callback, void *user) {
    if (!rl_is_ready(context)) return RL_BAD_ARGUMENT;
    int32_t *ids = RL_BUFFER(int32_t, context, RL_IDS_AT);
    size_t count;
    int status = NAME_tokenize(context, prompt, bytes, ids, NAME_MAX_TOKENS, &count);
    return status == RL_OK ? NAME_generate_ids(context, ids, count, options, callback, user) : status;
}
#endif

#if RL_HAS_CHAT
int NAME_chat(NAME_context *context, const NAME_message *messages, size_t count, const NAME_options *options,
              NAME_callback callback, void *user) {
    if (!rl_is_ready(context) || !messages) return RL_BAD_ARGUMENT;
    int32_t *ids = RL_BUFFER(int32_t, context, RL_IDS_AT);
    rl_tokenizer t;
    rl_text text;
    int status = rl_render_chat(&t, context, messages, count, &text);
    if (status != RL_OK) return status;
    size_t length = (size_t)rl_text_to_ids(&t, text, 0, ids, NAME_MAX_TOKENS);
    if (t.lacks_scratch) return RL_BAD_MEMORY;
    return NAME_generate_ids(context, ids, length, options, callback, user);
}
#endif
