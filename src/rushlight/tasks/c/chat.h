/* A chat template, as the text that it puts between messages. tasks/chat.py finds that text. */
#include "tasks/c/text.h"

/* What comes ahead of a message, or after the last. `text` is 0 if the template cannot go this way. */
typedef struct {
    uint32_t text, flags, refused; /* `refused` lists texts that the template would treat specially in a message */
} rl_chat_move;

enum { RL_ROLES = 3, RL_REFUSES_EMPTY = 4 }; /* and RL_LEFT and RL_RIGHT, for the sides that are trimmed */

/* The table has a row for the start, for each role as the first message, and for each as a later one.
   A row has a move for each role, and one for the end. */
RL_INLINE const rl_chat_move *rl_chat_move_at(const uint8_t *tables, const NAME_message *messages, size_t count,
                                              size_t at) {
    size_t row = at ? (at == 1 ? 1 : 1 + RL_ROLES) + (size_t)messages[at - 1].role : 0;
    size_t column = at < count ? (size_t)messages[at].role : (size_t)RL_ROLES;
    return (const rl_chat_move *)rl_table(tables, RL_CHAT_MOVES) + row * (RL_ROLES + 1) + column;
}

RL_INLINE int rl_holds_any(const uint8_t *tables, rl_text text, const uint32_t *list) {
    for (uint32_t i = 1; i <= list[0]; i++) {
        for (rl_size at = 0; at < text.count; at++) {
            if (rl_starts_with(rl_part(text, at, text.count), rl_table_text(tables, list[i]))) return 1;
        }
    }
    return 0;
}

/* Starts a tokenizer, with the conversation as one text in its scratch. */
RL_FUNCTION int rl_render_chat(rl_tokenizer *t, const NAME_context *context, const NAME_message *messages, size_t count,
                               rl_text *rendered) {
    const uint8_t *tables = rl_tables(context);
    size_t bytes = 0;
    for (size_t i = 0; i <= count; i++) {
        if (i < count && ((uint32_t)messages[i].role >= RL_ROLES || (!messages[i].text && messages[i].bytes))) {
            return RL_BAD_ARGUMENT;
        }
        const rl_chat_move *move = rl_chat_move_at(tables, messages, count, i);
        if (!move->text) return RL_BAD_VALUE;
        if (bytes > RL_LONGEST_TEXT || (i < count && messages[i].bytes > RL_LONGEST_TEXT)) return RL_BAD_SIZE;
        bytes += (size_t)rl_table_text(tables, move->text).count + (i < count ? messages[i].bytes : 0);
    }
    int status = rl_start_tokenizer(t, context, bytes);
    if (status != RL_OK) return status;

    const uint32_t *spaces = rl_table(tables, RL_CHAT_SPACES);
    uint8_t *to = t->scratch;
    for (size_t i = 0; i <= count; i++) {
        const rl_chat_move *move = rl_chat_move_at(tables, messages, count, i);
        to = rl_put_text(to, rl_table_text(tables, move->text));
        if (i == count) break;
        rl_text text = rl_given_text(messages[i].text, messages[i].bytes);
        if (!rl_is_utf8(text) || rl_holds_any(tables, text, rl_table(tables, move->refused))) return RL_BAD_VALUE;
        rl_size start = rl_skip_forward(spaces, 1, text, 0), end = rl_skip_back(spaces, 1, text, text.count, 0);
        if (start == text.count && move->flags & RL_REFUSES_EMPTY) return RL_BAD_VALUE;
        if (!(move->flags & RL_LEFT)) start = 0;
        to = rl_put_text(to, rl_part(text, start, move->flags & RL_RIGHT ? rl_most(start, end) : text.count));
    }
    *rendered = rl_keep_text(t, to);
    return RL_OK;
}
