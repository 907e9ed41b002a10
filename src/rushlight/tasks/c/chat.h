/* A chat template, as the text that it puts between messages. tasks/chat.py finds that text. */
#include "tasks/c/text.h"

/* What comes ahead of a message or after the last, and what becomes of that message. All but the last are tables. */
typedef struct {
    uint32_t text;           /* 0 if the template cannot go this way */
    uint32_t left, right;    /* the characters that are trimmed from each side, or 0 */
    uint32_t cut;            /* a text, of which the last in the message goes with all before it; or 0 */
    uint32_t left_after_cut; /* in the place of `left` */
    uint32_t refused;        /* a list of texts that the template would treat in some other way */
    uint32_t refuses_empty;
} rl_chat_move;

enum { RL_ROLES = 3 };

/* The table has a row for the start, for each role as the first message, and for each as a later one.
   A row has a move for each role, and one for the end. */
RL_INLINE const rl_chat_move *rl_chat_move_at(const uint8_t *tables, const NAME_message *messages, size_t count,
                                              size_t at) {
    size_t row = at ? (at == 1 ? 1 : 1 + RL_ROLES) + (size_t)messages[at - 1].role : 0;
    size_t column = at < count ? (size_t)messages[at].role : (size_t)RL_ROLES;
    return (const rl_chat_move *)rl_table(tables, RL_CHAT_MOVES) + row * (RL_ROLES + 1) + column;
}

/* Where the last of them ends, or 0. */
RL_FUNCTION rl_size rl_after_last(rl_text text, rl_text wanted) {
    for (rl_size at = text.count - wanted.count; wanted.count && at >= 0; at--) {
        if (rl_starts_with(rl_part(text, at, text.count), wanted)) return at + wanted.count;
    }
    return 0;
}

/* Narrows a message to what the template keeps of it. Returns whether the template takes it. */
RL_INLINE int rl_edit_message(const uint8_t *tables, const rl_chat_move *move, rl_text *text) {
    const uint32_t *refused = rl_table(tables, move->refused);
    for (uint32_t i = 1; i <= refused[0]; i++) {
        if (rl_after_last(*text, rl_table_text(tables, refused[i]))) return 0;
    }
    rl_size start = rl_after_last(*text, rl_table_text(tables, move->cut)), end = text->count;
    uint32_t left = start ? move->left_after_cut : move->left;
    if (left) start = rl_skip_forward(rl_table(tables, left), 1, *text, start);
    if (move->right) end = rl_skip_back(rl_table(tables, move->right), 1, *text, end, start);
    *text = rl_part(*text, start, end);
    return !move->refuses_empty || rl_skip_forward(rl_table(tables, RL_CHAT_SPACES), 1, *text, 0) < text->count;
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

    uint8_t *to = t->scratch;
    for (size_t i = 0; i <= count; i++) {
        const rl_chat_move *move = rl_chat_move_at(tables, messages, count, i);
        to = rl_put_text(to, rl_table_text(tables, move->text));
        if (i == count) break;
        rl_text text = rl_given_text(messages[i].text, messages[i].bytes);
        if (!rl_is_utf8(text) || !rl_edit_message(tables, move, &text)) return RL_BAD_VALUE;
        to = rl_put_text(to, text);
    }
    *rendered = rl_keep_text(t, to);
    return RL_OK;
}
