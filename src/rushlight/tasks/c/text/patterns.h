/* The stages that look for something in the text: added tokens, spaces, or the matches of a regular expression. */
#include "tasks/c/text/stage.h"

enum { RL_LEFT = 1, RL_RIGHT = 2, RL_SINGLE_WORD = 4, RL_ADDED_TOKEN_BITS = 3 };

/* Hands on one part of a stage's text. */
RL_FUNCTION void rl_hand_on(rl_tokenizer *t, const rl_text_stage *stage, rl_text text, rl_size start, rl_size end,
                            int is_first) {
    if (start < end) rl_run_stage(t, stage + 1, rl_part(text, start, end), is_first && start == 0);
}

RL_INLINE int rl_touches_word(const uint32_t *kinds, rl_text text, rl_size start, rl_size end) {
    return (start > 0 && rl_property_at(kinds, text, rl_before_character(text, start)) & RL_IS_WORD) ||
           (end < text.count && rl_property_at(kinds, text, end) & RL_IS_WORD);
}

/* Tables: a trie of the tokens, each with its id above its three flags; the kinds of character. */
RL_FUNCTION void rl_find_added_tokens(rl_tokenizer *t, const rl_text_stage *stage, rl_text text, int is_first) {
    const rl_trie *root = rl_stage_trie(t, stage);
    const uint32_t *kinds = rl_stage_table(t, stage, 1);
    rl_size done = 0;
    for (rl_size at = 0, length; at < text.count; at += length ? length : 1) {
        uint32_t token = 0;
        length = rl_longest_key(root, root, rl_part(text, at, text.count), &token);
        if (!length || (token & RL_SINGLE_WORD && rl_touches_word(kinds, text, at, at + length))) continue;
        rl_size start = token & RL_LEFT ? rl_skip_back(kinds, RL_IS_SPACE, text, at, done) : at;
        rl_hand_on(t, stage, text, done, start, is_first);
        rl_add_id(t, token >> RL_ADDED_TOKEN_BITS);
        done = token & RL_RIGHT ? rl_skip_forward(kinds, RL_IS_SPACE, text, rl_most(at + length, done)) : at + length;
    }
    rl_hand_on(t, stage, text, done, text.count, is_first);
}

/* Flags: the sides. Table: the kinds of character. */
RL_FUNCTION void rl_strip_spaces(rl_tokenizer *t, const rl_text_stage *stage, rl_text text, int is_first) {
    const uint32_t *kinds = rl_stage_table(t, stage, 0);
    rl_size start = stage->flags & RL_LEFT ? rl_skip_forward(kinds, RL_IS_SPACE, text, 0) : 0;
    rl_size end = stage->flags & RL_RIGHT ? rl_skip_back(kinds, RL_IS_SPACE, text, text.count, start) : text.count;
    rl_hand_on(t, stage, text, start, end, is_first);
}

/* Where the match that starts at `start` ends, or 0. The first two tables are an automaton: each character's class, and
   the moves. Class 0 is the end of the text. A move holds the next state's first move, or 0 if no match can follow,
   times 2, plus 1 if a match ends ahead of this character. */
RL_FUNCTION rl_size rl_match_end(const rl_tokenizer *t, const rl_text_stage *stage, rl_text text, rl_size start) {
    const uint32_t *classes = rl_stage_table(t, stage, 0), *moves = rl_stage_table(t, stage, 1);
    rl_size end = 0, at = start;
    uint32_t state = 0;
    do {
        rl_size before = at;
        uint32_t move = moves[state + (at < text.count ? rl_property(classes, rl_next_character(text, &at)) : 0)];
        if (move & 1) end = before;
        state = move >> 1;
    } while (state);
    return end;
}

/* The text falls into matches and the gaps between them. Bit 2 * a + b of the flags joins a part to the one before it,
   where a says whether that one is a match and b whether this one is. Bit 4 + b drops it. */
RL_FUNCTION void rl_split(rl_tokenizer *t, const rl_text_stage *stage, rl_text text, int is_first) {
    rl_size start = 0, match_end = 0;
    uint32_t was_match = 0;
    for (rl_size at = 0, end; at < text.count; at = end) {
        end = match_end > at ? match_end : rl_match_end(t, stage, text, at);
        uint32_t is_match = end != 0;
        if (!is_match) {
            do end = rl_after_character(text, end ? end : at);
            while (end < text.count && !(match_end = rl_match_end(t, stage, text, end)));
        }
        if (!(stage->flags >> (2 * was_match + is_match) & 1)) {
            rl_hand_on(t, stage, text, start, at, is_first);
            start = stage->flags >> (4 + is_match) & 1 ? end : at;
        }
        was_match = is_match;
    }
    rl_hand_on(t, stage, text, start, text.count, is_first);
}

/* The third table is what takes the place of each match. */
RL_FUNCTION uint8_t *rl_replace(const rl_tokenizer *t, const rl_text_stage *stage, rl_text text, uint8_t *to) {
    for (rl_size at = 0, end; at < text.count; at = end) {
        if ((end = rl_match_end(t, stage, text, at))) to = rl_put_text(to, rl_table_text(t->tables, stage->tables[2]));
        else to = rl_put_text(to, rl_part(text, at, end = rl_after_character(text, at)));
    }
    return to;
}
