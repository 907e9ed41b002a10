/* Runs a tokenizer's stages. RL_STAGE_KINDS has a bit for each kind that is in use, and the rest are never linked. */
#include "tasks/c/text/models.h"
#include "tasks/c/text/normalizers.h"
#include "tasks/c/text/patterns.h"
#include "tasks/c/text/precompiled.h"

#define RL_STAGE_SLACK 64 /* bytes of scratch that a stage may need beyond its growth: for a prefix, or to align */
#define RL_IS_STAGE(wanted) (RL_STAGE_KINDS >> (wanted) & 1 && stage->kind == (wanted))

static void rl_run_stage(rl_tokenizer *t, const rl_text_stage *stage, rl_text text, int is_first) {
    uint8_t *start = t->scratch, *end = start;
    if (!text.count) return;
    if ((int64_t)text.count * stage->growth + RL_STAGE_SLACK > t->scratch_end - start) {
        t->lacks_scratch = 1;
        return;
    }
    if (RL_IS_STAGE(RL_ADDED_TOKENS)) rl_find_added_tokens(t, stage, text, is_first);
    if (RL_IS_STAGE(RL_STRIP)) rl_strip_spaces(t, stage, text, is_first);
    if (RL_IS_STAGE(RL_SPLIT)) rl_split(t, stage, text, is_first);
    if (RL_IS_STAGE(RL_MAP)) end = rl_map_characters(t, stage, text, start);
    if (RL_IS_STAGE(RL_REORDER)) end = rl_reorder_marks(t, stage, text, start);
    if (RL_IS_STAGE(RL_COMPOSE)) end = rl_compose(t, stage, text, start);
    if (RL_IS_STAGE(RL_PRECOMPILED)) end = rl_apply_precompiled(t, stage, text, start);
    if (RL_IS_STAGE(RL_REPLACE)) end = rl_replace(t, stage, text, start);
    if (RL_IS_STAGE(RL_PREFIX)) end = rl_add_prefix(t, stage, text, is_first, start);
    if (RL_IS_STAGE(RL_WORDPIECE)) rl_wordpiece(t, stage, text);
    if (RL_IS_STAGE(RL_BPE)) rl_bpe(t, stage, text);
    if (RL_IS_STAGE(RL_UNIGRAM)) rl_unigram(t, stage, text);
    if (end == start) return;

    RL_ASSERT(end - start <= text.count * (rl_size)stage->growth + RL_STAGE_SLACK - 8);
    t->scratch = end + ((start - end) & 7);
    rl_run_stage(t, stage + 1, rl_text_between(start, end), is_first);
    t->scratch = start;
}
