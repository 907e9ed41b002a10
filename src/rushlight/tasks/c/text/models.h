/* The last stage, which turns one word into ids. Its first table is the vocabulary, as a trie.
   The second has the id of the unknown token or RL_NONE, and then those of the 256 bytes, if it falls back on them. */
#include "tasks/c/heap.h"
#include "tasks/c/text/stage.h"

enum { RL_BYTE_FALLBACK = 1, RL_FUSE_UNKNOWN = 2, RL_BYTE_LEVEL = 4, RL_IGNORE_MERGES = 8 };

/* Flags: the most characters in a word. Third table: the prefix of a piece that goes on with a word. */
RL_FUNCTION void rl_wordpiece(rl_tokenizer *t, const rl_text_stage *stage, rl_text word) {
    const rl_trie *root = rl_stage_trie(t, stage);
    const rl_trie *inside = rl_descend(root, root, rl_table_text(t->tables, stage->tables[2]));
    uint32_t *pieces = (uint32_t *)(void *)t->scratch;
    rl_size characters = 0, count = 0, at = 0;
    for (rl_size i = 0; i < word.count; i++) characters += !rl_continues_character(word.bytes[i]);
    for (rl_size length = characters <= (rl_size)stage->flags; length && at < word.count; at += length) {
        length = rl_longest_key(root, at ? inside : root, rl_part(word, at, word.count), pieces + count++);
    }
    if (at < word.count) pieces[0] = rl_stage_table(t, stage, 1)[0], count = 1;
    for (rl_size i = 0; i < count; i++) rl_add_id(t, pieces[i]);
}

/* A list in which a merged symbol takes the place of its left part, and the right part's id becomes RL_NONE. */
typedef struct {
    uint32_t id, previous, next;
} rl_symbol;

/* One for each character or byte. Third and fourth tables: the prefix inside a word, and the suffix at its end. */
RL_INLINE uint32_t rl_first_symbols(const rl_tokenizer *t, const rl_text_stage *stage, rl_text word,
                                    rl_symbol *symbols) {
    const rl_trie *root = rl_stage_trie(t, stage);
    const rl_trie *inside = rl_descend(root, root, rl_table_text(t->tables, stage->tables[2]));
    const uint32_t *fallbacks = rl_stage_table(t, stage, 1);
    uint32_t count = 0, was_unknown = 0;
    for (rl_size at = 0, end; at < word.count; at = end) {
        end = stage->flags & RL_BYTE_LEVEL ? at + 1 : rl_after_character(word, at);
        const rl_trie *node = rl_descend(root, at ? inside : root, rl_part(word, at, end));
        if (end == word.count) node = rl_descend(root, node, rl_table_text(t->tables, stage->tables[3]));
        if (rl_value_at(node) != RL_NONE) {
            symbols[count++].id = node->value;
        } else if (stage->flags & RL_BYTE_FALLBACK) {
            for (rl_size i = at; i < end; i++) symbols[count++].id = fallbacks[1 + word.bytes[i]];
        } else if (fallbacks[0] != RL_NONE && !(was_unknown && stage->flags & RL_FUSE_UNKNOWN)) {
            symbols[count++].id = fallbacks[0];
        }
        was_unknown = rl_value_at(node) == RL_NONE;
    }
    for (uint32_t i = 0; i < count; i++) symbols[i].previous = i - 1, symbols[i].next = i + 1 < count ? i + 1 : RL_NONE;
    return count;
}

RL_FUNCTION const rl_pair *rl_merge_at(const uint32_t *merges, const rl_symbol *symbols, uint32_t at) {
    if (at == RL_NONE || symbols[at].next == RL_NONE) return NULL;
    return rl_find_pair(merges, symbols[at].id, symbols[symbols[at].next].id);
}

RL_FUNCTION void rl_queue_merge(rl_heap *queue, const uint32_t *merges, const rl_symbol *symbols, uint32_t at) {
    const rl_pair *merge = rl_merge_at(merges, symbols, at);
    if (merge) rl_heap_push(queue, (uint64_t)merge->rank << 32 | at);
}

/* Fifth table: the merges. Each takes one entry off the queue and adds up to two, so it never has over two a byte. */
RL_FUNCTION void rl_bpe(rl_tokenizer *t, const rl_text_stage *stage, rl_text word) {
    const rl_trie *root = rl_stage_trie(t, stage);
    uint32_t whole = stage->flags & RL_IGNORE_MERGES ? rl_value_at(rl_descend(root, root, word)) : RL_NONE;
    if (whole != RL_NONE) {
        rl_add_id(t, whole);
        return;
    }
    const uint32_t *merges = rl_stage_table(t, stage, 4);
    rl_heap queue = {(uint64_t *)(void *)t->scratch, 0};
    rl_symbol *symbols = (rl_symbol *)(queue.keys + 2 * word.count);
    uint32_t count = rl_first_symbols(t, stage, word, symbols);
    for (uint32_t at = 0; at < count; at++) rl_queue_merge(&queue, merges, symbols, at);
    while (queue.count) {
        uint64_t key = rl_heap_pop(&queue);
        uint32_t at = (uint32_t)key;
        const rl_pair *merge = rl_merge_at(merges, symbols, at);
        if (!merge || merge->rank != key >> 32) continue; /* A neighbour has changed since it was queued. */
        rl_symbol *right = symbols + symbols[at].next;
        symbols[at].id = merge->joined, right->id = RL_NONE;
        if ((symbols[at].next = right->next) != RL_NONE) symbols[right->next].previous = at;
        rl_queue_merge(&queue, merges, symbols, symbols[at].previous);
        rl_queue_merge(&queue, merges, symbols, at);
    }
    for (uint32_t at = 0; at < count; at = symbols[at].next) rl_add_id(t, symbols[at].id);
}

/* The best way to cut the word from some place back to its start. `link` is first the piece's start, then its end. */
typedef struct {
    double score;
    uint32_t id, link;
} rl_path;

RL_INLINE void rl_offer_path(rl_path *paths, rl_size start, rl_size end, uint32_t id, double score) {
    score += paths[start].score;
    if (paths[end].link == RL_NONE || score > paths[end].score) {
        paths[end].score = score, paths[end].id = id, paths[end].link = (uint32_t)start;
    }
}

/* Viterbi's search. Third table: in doubles, the score of an unknown character and then that of each piece. */
RL_FUNCTION void rl_unigram(rl_tokenizer *t, const rl_text_stage *stage, rl_text word) {
    const rl_trie *root = rl_stage_trie(t, stage);
    const uint32_t *fallbacks = rl_stage_table(t, stage, 1), unknown = fallbacks[0];
    const rl_loose_double *scores = (const rl_loose_double *)(const void *)rl_stage_table(t, stage, 2);
    rl_path *paths = (rl_path *)(void *)t->scratch;
    for (rl_size at = 0; at <= word.count; at++) paths[at].score = 0, paths[at].id = paths[at].link = RL_NONE;
    for (rl_size start = 0, next; start < word.count; start = next) {
        int is_known = 0;
        next = rl_after_character(word, start);
        const rl_trie *node = root;
        for (rl_size end = start; end < word.count && (node = rl_child(root, node, word.bytes[end++]));) {
            if (node->value == RL_NONE) continue;
            rl_offer_path(paths, start, end, node->value, scores[1 + node->value]);
            is_known |= end == next;
        }
        if (!is_known) rl_offer_path(paths, start, next, unknown, scores[0]);
    }

    for (uint32_t at = (uint32_t)word.count, later = RL_NONE, earlier; at != RL_NONE; later = at, at = earlier) {
        earlier = paths[at].link, paths[at].link = later;
    }
    for (uint32_t start = 0, end; (end = paths[start].link) != RL_NONE; start = end) {
        /* Unknown pieces in a row count as one. */
        while (paths[end].id == unknown && paths[end].link != RL_NONE && paths[paths[end].link].id == unknown) {
            end = paths[end].link;
        }
        uint32_t id = rl_value_at(rl_descend(root, root, rl_part(word, start, end)));
        if (id != RL_NONE || !(stage->flags & RL_BYTE_FALLBACK)) rl_add_id(t, id == RL_NONE ? unknown : id);
        else for (uint32_t at = start; at < end; at++) rl_add_id(t, fallbacks[1 + word.bytes[at]]);
    }
}
