/* The stages that rewrite characters. Each writes at `to`, and returns where it stopped. */
#include "tasks/c/text/stage.h"

#define RL_ITSELF 0xff /* In a replacement, this byte stands for the character that is replaced. */

/* Table: for each character, its replacement, or 0. */
RL_FUNCTION uint8_t *rl_map_characters(const rl_tokenizer *t, const rl_text_stage *stage, rl_text text, uint8_t *to) {
    const uint32_t *replacements = rl_stage_table(t, stage, 0);
    for (rl_size at = 0; at < text.count;) {
        uint32_t character = rl_next_character(text, &at), found = rl_property(replacements, character);
        rl_text replacement = rl_table_text(t->tables, found);
        if (!found) to = rl_put_character(to, character);
        for (rl_size i = 0; found && i < replacement.count; i++) {
            if (replacement.bytes[i] == RL_ITSELF) to = rl_put_character(to, character);
            else *to++ = replacement.bytes[i];
        }
    }
    return to;
}

/* Sorts each run of marks by combining class, with a pass for each class in it. Table: the classes. */
RL_FUNCTION uint8_t *rl_reorder_marks(const rl_tokenizer *t, const rl_text_stage *stage, rl_text text, uint8_t *to) {
    const uint32_t *classes = rl_stage_table(t, stage, 0);
    for (rl_size start = 0, end; start < text.count; start = end) {
        end = rl_skip_forward(classes, RL_NONE, text, rl_after_character(text, start));
        for (uint32_t wanted = 0, following; wanted != RL_NONE; wanted = following) {
            following = RL_NONE;
            for (rl_size at = start; at < end;) {
                uint32_t character = rl_next_character(text, &at), found = rl_property(classes, character);
                if (found == wanted) to = rl_put_character(to, character);
                if (found > wanted && found < following) following = found;
            }
        }
    }
    return to;
}

/* Canonical composition, on whole characters that are then encoded in place. Tables: the classes; the pairs. */
RL_FUNCTION uint8_t *rl_compose(const rl_tokenizer *t, const rl_text_stage *stage, rl_text text, uint8_t *to) {
    const uint32_t *classes = rl_stage_table(t, stage, 0), *pairs = rl_stage_table(t, stage, 1);
    uint32_t *characters = (uint32_t *)(void *)to, last_class = 0;
    rl_size count = 0, starter = -1;
    for (rl_size at = 0; at < text.count;) {
        uint32_t character = rl_next_character(text, &at), own_class = rl_property(classes, character);
        int is_reached = starter >= 0 && character >= 0x80 && (starter == count - 1 || last_class < own_class);
        const rl_pair *pair = is_reached ? rl_find_pair(pairs, characters[starter], character) : NULL;
        if (pair) {
            characters[starter] = pair->joined;
        } else {
            if (!(last_class = own_class)) starter = count;
            characters[count++] = character;
        }
    }
    for (rl_size i = 0; i < count; i++) to = rl_put_character(to, characters[i]);
    return to;
}

enum { RL_UNLESS_THERE = 1, RL_ONLY_FIRST = 2 };

/* Table: the prefix. */
RL_FUNCTION uint8_t *rl_add_prefix(const rl_tokenizer *t, const rl_text_stage *stage, rl_text text, int is_first,
                                   uint8_t *to) {
    rl_text prefix = rl_table_text(t->tables, stage->tables[0]);
    if (stage->flags & RL_UNLESS_THERE && rl_starts_with(text, prefix)) prefix.count = 0;
    if (stage->flags & RL_ONLY_FIRST && !is_first) prefix.count = 0;
    return rl_put_text(rl_put_text(to, prefix), text);
}
