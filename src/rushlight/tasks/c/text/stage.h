/* A tokenizer is a list of stages. Each rewrites a piece of text or cuts it up, and hands the pieces to the next.
   The last gives ids. tasks/tokenizer/stages.py makes the list. */
#include "tasks/c/text/utf8.h"

enum rl_stage_kind {
    RL_ADDED_TOKENS, RL_STRIP, RL_SPLIT,                                                 /* these cut */
    RL_MAP, RL_REORDER, RL_COMPOSE, RL_PRECOMPILED, RL_REPLACE, RL_PREFIX,               /* these rewrite */
    RL_WORDPIECE, RL_BPE, RL_UNIGRAM
};

enum { RL_IS_SPACE = 1, RL_IS_WORD = 2 };

/* Each kind says what its flags and tables are. It needs `growth` bytes of scratch for each byte of its text. */
typedef struct {
    uint32_t kind, growth, flags, tables[5];
} rl_text_stage;

/* Ids are counted whether or not they are kept: the first `skipped` are not, nor are any past the `capacity`. */
typedef struct {
    const uint8_t *tables;
    uint8_t *scratch, *scratch_end;
    int32_t *ids;
    rl_size count, skipped, capacity;
    int lacks_scratch;
} rl_tokenizer;

RL_FUNCTION void rl_add_id(rl_tokenizer *t, uint32_t id) {
    rl_size place = t->count++ - t->skipped;
    if (place >= 0 && place < t->capacity) t->ids[place] = (int32_t)id;
}

RL_INLINE const uint32_t *rl_stage_table(const rl_tokenizer *t, const rl_text_stage *stage, int which) {
    return rl_table(t->tables, stage->tables[which]);
}

RL_INLINE const rl_trie *rl_stage_trie(const rl_tokenizer *t, const rl_text_stage *stage) {
    return (const rl_trie *)rl_stage_table(t, stage, 0);
}

/* `is_first` says that the piece starts the whole text. */
static void rl_run_stage(rl_tokenizer *t, const rl_text_stage *stage, rl_text text, int is_first);
