/* SentencePiece's normalizer, as `tokenizers` runs it: a short grapheme cluster is replaced whole by the first key that
   it starts with, and any other goes a character at a time. */
#include "tasks/c/text/stage.h"

#define RL_LONGEST_CLUSTER 5

/* What Unicode's rules for clusters (UAX 29) ask of a character. Hangul and flags make only long clusters. */
enum rl_cluster_role {
    RL_CONTROL = 1, RL_EXTENDS = 2, RL_PREPENDS = 4,
    RL_PICTURE = 8, RL_EXTENDS_PICTURE = 16, RL_CONSONANT = 32, RL_LINKER = 64, RL_EXTENDS_CONSONANT = 128,
    RL_ANY_ROLE = 256
};

RL_INLINE rl_size rl_cluster_end(const uint32_t *roles, rl_text text, rl_size start) {
    uint32_t previous = 0, joins = 0, base = 0; /* `joins` has the roles that may follow `previous` */
    int is_linked = 0;
    for (rl_size end = start, at = start;; end = at) {
        if (at == text.count) return at;
        uint32_t character = rl_next_character(text, &at), role = rl_property(roles, character);
        int is_joined = !(role & RL_CONTROL) && (role | RL_ANY_ROLE) & joins;
        if (end > start && !is_joined && !(previous == '\r' && character == '\n')) return end;

        int joins_pictures = character == 0x200d && base & RL_PICTURE;
        if (!(role & RL_EXTENDS)) base = role, is_linked = 0;
        else base &= (role & RL_EXTENDS_PICTURE ? RL_PICTURE : 0) | (role & RL_EXTENDS_CONSONANT ? RL_CONSONANT : 0);
        is_linked = base & RL_CONSONANT && (is_linked || role & RL_LINKER);
        joins = RL_EXTENDS | (joins_pictures ? RL_PICTURE : 0) | (is_linked ? RL_CONSONANT : 0);
        joins = role & RL_CONTROL ? 0 : role & RL_PREPENDS ? RL_ANY_ROLE : joins;
        previous = character;
    }
}

/* Writes the replacement of the shortest key that the text starts with. Returns whether there is one. */
RL_FUNCTION int rl_first_replacement(const rl_tokenizer *t, const rl_trie *root, rl_text text, uint8_t **to) {
    const rl_trie *node = root;
    for (rl_size i = 0; node && node->value == RL_NONE && i < text.count; i++) {
        node = rl_child(root, node, text.bytes[i]);
    }
    if (rl_value_at(node) == RL_NONE) return 0;
    *to = rl_put_text(*to, rl_table_text(t->tables, node->value));
    return 1;
}

/* Tables: a trie from keys to replacements; each character's roles. */
RL_FUNCTION uint8_t *rl_apply_precompiled(const rl_tokenizer *t, const rl_text_stage *stage, rl_text text,
                                          uint8_t *to) {
    const rl_trie *root = rl_stage_trie(t, stage);
    for (rl_size at = 0, end; at < text.count; at = end) {
        end = rl_cluster_end(rl_stage_table(t, stage, 1), text, at);
        if (end - at <= RL_LONGEST_CLUSTER && rl_first_replacement(t, root, rl_part(text, at, end), &to)) continue;
        for (rl_size next; at < end; at = next) {
            rl_text character = rl_part(text, at, next = rl_after_character(text, at));
            if (!rl_first_replacement(t, root, character, &to)) to = rl_put_text(to, character);
        }
    }
    return to;
}
