/* Turns tokens into text as they come, and gives it out in whole characters. */
#include "tasks/c/text/utf8.h"

#define RL_MOST_HELD 32     /* bytes that wait for the next token, in case that removes a space among them */
#define RL_SPELLER_SLACK 48 /* bytes of `text` beyond three for each that is spelled between two takes */

/* Offsets of a token's bytes: as the first of a text, and as any other. */
typedef struct {
    uint32_t first, later;
} rl_spelling;

typedef struct {
    uint8_t *text;
    rl_size count, taken, partial_count;
    int has_started;
    uint8_t partial[4]; /* the start of a character */
    uint8_t covered;    /* what the zero after the taken text lies on */
} rl_speller;

RL_INLINE void rl_start_speller(rl_speller *s, uint8_t *text, int has_started) {
    s->text = text, s->count = s->taken = s->partial_count = 0, s->has_started = has_started;
}

RL_FUNCTION void rl_drop_taken(rl_speller *s) {
    if (!s->taken) return;
    s->text[s->taken] = s->covered;
    s->count = rl_put_text(s->text, rl_text_between(s->text + s->taken, s->text + s->count)) - s->text;
    s->taken = 0;
}

/* Moves whole characters into the text, and U+FFFD for bytes that cannot become one. */
RL_FUNCTION void rl_settle_partial(rl_speller *s, int is_end) {
    while (s->partial_count) {
        rl_size length = rl_sequence_length(s->partial, s->partial_count);
        if (!length && !is_end) return;
        uint8_t *to = s->text + s->count;
        const uint8_t *rest = s->partial + (length > 0 ? length : length ? -length : s->partial_count);
        to = length > 0 ? rl_put_text(to, rl_text_between(s->partial, rest)) : rl_put_character(to, 0xfffd);
        s->count = to - s->text;
        s->partial_count = rl_put_text(s->partial, rl_text_between(rest, s->partial + s->partial_count)) - s->partial;
    }
}

RL_FUNCTION void rl_spell(rl_speller *s, const uint8_t *tables, int32_t id) {
    const rl_spelling *spellings = (const rl_spelling *)rl_table(tables, RL_SPELLINGS);
    if (id >= RL_SPELLING_COUNT || !spellings[id].later) return; /* Models often have more rows than tokens. */
    rl_text bytes = rl_table_text(tables, s->has_started ? spellings[id].later : spellings[id].first);
    s->has_started = 1;
    rl_drop_taken(s);
    for (rl_size i = 0; i < bytes.count; i++) s->partial[s->partial_count++] = bytes.bytes[i], rl_settle_partial(s, 0);
}

/* As transformers' clean_up_tokenization_spaces: each of these in turn loses its spaces. Returns the new length. */
RL_FUNCTION rl_size rl_clean_up(uint8_t *text, rl_size count) {
    static const uint8_t patterns[][5] = {" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're"};
    for (size_t which = 0; which < sizeof patterns / sizeof *patterns; which++) {
        rl_text pattern = {patterns[which], 2 + !!patterns[which][2] + !!patterns[which][3]};
        rl_size kept = 0, match_end = 0;
        for (rl_size at = 0; at < count; at++) {
            if (at >= match_end && rl_starts_with(rl_text_between(text + at, text + count), pattern)) {
                match_end = at + pattern.count;
            }
            if (at >= match_end || text[at] != ' ') text[kept++] = text[at];
        }
        count = kept;
    }
    return count;
}

/* Whether one of those patterns could start in the text before `end`, and go on after it. */
RL_INLINE int rl_may_lose_space(const uint8_t *text, rl_size end) {
    uint8_t last = text[end - 1];
    int follows_space = (end > 1 && text[end - 2] == ' ') || (end > 2 && text[end - 3] == ' ');
    return last == ' ' || (follows_space && (last == '\'' || last == 'n' || last == 'v' || last == 'r'));
}

/* The text that no later token can change. A zero follows it, and it lasts until the speller's next call. */
RL_FUNCTION rl_text rl_take_text(rl_speller *s, int is_end) {
    rl_drop_taken(s);
    rl_settle_partial(s, is_end);
    rl_size ready = s->count;
    while (RL_CLEANS_UP && !is_end && ready > 0 && rl_may_lose_space(s->text, ready)) ready--;
    if (s->count - ready > RL_MOST_HELD) ready = s->count;
    rl_text nothing = {(const uint8_t *)"", 0};
    if (!ready) return nothing;
    s->taken = ready, s->covered = ready < s->count ? s->text[ready] : 0;
    if (RL_CLEANS_UP) ready = rl_clean_up(s->text, ready);
    s->text[ready] = 0;
    return rl_text_between(s->text, s->text + ready);
}
