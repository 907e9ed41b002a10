/* Text to a model's ids, with the repository's special tokens and truncation, and ids back to text. */
#include "tasks/c/task.h"
#include "tasks/c/text/speller.h"
#include "tasks/c/text/tokenizer.h"

#define RL_LONGEST_TEXT 67108864 /* bytes, so that places in a normalized text have 32 bits */

/* One item of the template around a text or a pair: a special token, or RL_NONE - 1 and RL_NONE for the texts. */
typedef struct {
    uint32_t id, type;
} rl_template_item;

int NAME_use_text_memory(NAME_context *context, void *memory, size_t bytes) {
    if (!rl_is_ready(context)) return RL_BAD_ARGUMENT;
    if (memory && bytes < NAME_TEXT_MEMORY_BYTES(0)) return RL_BAD_MEMORY;
    context->text_memory = memory, context->text_memory_bytes = bytes;
    return RL_OK;
}

/* Sets a tokenizer up for texts of up to so many bytes. */
RL_FUNCTION int rl_start_tokenizer(rl_tokenizer *t, const NAME_context *context, size_t bytes) {
    uint8_t *memory = rl_scratch(context);
    size_t room = NAME_TEXT_MEMORY_BYTES(NAME_TEXT_BYTES);
    if (bytes > NAME_TEXT_BYTES) {
        if (bytes > RL_LONGEST_TEXT || !context->text_memory) return RL_BAD_SIZE;
        memory = context->text_memory, room = context->text_memory_bytes;
        if (bytes > room - NAME_TEXT_MEMORY_BYTES(0)) return RL_BAD_MEMORY;
    }
    t->tables = rl_tables(context);
    t->scratch = memory + (0 - (uintptr_t)memory) % 8, t->scratch_end = memory + room;
    t->lacks_scratch = 0;
    return RL_OK;
}

/* Keeps what was written in the scratch, up to `end`, as a text to tokenize. */
RL_INLINE rl_text rl_keep_text(rl_tokenizer *t, uint8_t *end) {
    rl_text text = rl_text_between(t->scratch, end);
    t->scratch = end + (-text.count & 7);
    return text;
}

/* Returns how many ids the text has, without special tokens. */
RL_FUNCTION rl_size rl_text_to_ids(rl_tokenizer *t, rl_text text, rl_size skipped, int32_t *ids, rl_size capacity) {
    t->ids = ids, t->count = 0, t->skipped = skipped, t->capacity = capacity;
    rl_run_stage(t, (const rl_text_stage *)rl_table(t->tables, RL_STAGES), text, 1);
    return t->count;
}

/* Shortens the longer of two texts first, and gives an odd token to the one that was longer. */
RL_INLINE void rl_share_room(rl_size *kept, rl_size room) {
    int longer = kept[0] <= kept[1];
    if (kept[0] + kept[1] <= room) return;
    kept[!longer] = rl_least(kept[!longer], room / 2);
    kept[longer] = room - kept[!longer];
}

/* Writes up to `capacity` ids of one or two texts in their template, and their types unless those are null.
   If `truncates`, the texts are cut to fit. Else *count may exceed the capacity. */
RL_FUNCTION int rl_tokenize(rl_tokenizer *t, const rl_text *texts, int is_pair, int truncates, int32_t *ids,
                            int32_t *types, rl_size capacity, rl_size *count) {
    const uint32_t *table = rl_table(t->tables, is_pair ? RL_PAIR_TEMPLATE : RL_TEMPLATE);
    const rl_template_item *items = (const rl_template_item *)(table + 1);
    rl_size room = capacity - ((rl_size)table[0] - 1 - is_pair), lengths[2] = {room, 0}, at = 0;
    for (int i = 0; i <= is_pair; i++) {
        if (!rl_is_utf8(texts[i])) return RL_BAD_VALUE;
        if (truncates && (is_pair || RL_TRUNCATES_LEFT)) lengths[i] = rl_text_to_ids(t, texts[i], 0, NULL, 0);
    }
    rl_size kept[2] = {lengths[0], lengths[1]};
    rl_share_room(kept, room);
    for (const rl_template_item *item = items; item < items + table[0]; item++) {
        rl_size start = at, which = (rl_size)item->id - (rl_size)(RL_NONE - 1);
        if (item->id < RL_NONE - 1) {
            if (at++ < capacity) ids[start] = (int32_t)item->id;
        } else if (truncates) {
            rl_size skipped = RL_TRUNCATES_LEFT ? lengths[which] - kept[which] : 0;
            rl_size found = rl_text_to_ids(t, texts[which], skipped, ids + at, kept[which]);
            at += rl_least(found, kept[which]);
        } else {
            at += rl_text_to_ids(t, texts[which], 0, at < capacity ? ids + at : NULL, capacity - at);
        }
        for (; types && start < at; start++) types[start] = (int32_t)item->type;
    }
    *count = at;
    return t->lacks_scratch ? RL_BAD_MEMORY : RL_OK;
}

RL_INLINE rl_text rl_given_text(const char *text, size_t bytes) {
    rl_text given = {(const uint8_t *)(text ? text : ""), (rl_size)bytes};
    return given;
}

int NAME_tokenize(NAME_context *context, const char *text, size_t bytes, int32_t *ids, size_t capacity, size_t *count) {
    if (!rl_is_ready(context) || (!text && bytes) || (!ids && capacity) || !count) return RL_BAD_ARGUMENT;
    rl_tokenizer t;
    rl_text given = rl_given_text(text, bytes);
    rl_size found = 0, room = capacity > INT32_MAX ? INT32_MAX : (rl_size)capacity;
    int status = rl_start_tokenizer(&t, context, bytes);
    if (status == RL_OK) status = rl_tokenize(&t, &given, 0, 0, ids, NULL, room, &found);
    *count = (size_t)found;
    return status == RL_OK && found > room ? RL_BAD_SIZE : status;
}

/* Narrows ids to those of the text, if they are in the template's special tokens. */
RL_INLINE void rl_leave_template(const NAME_context *context, const int32_t **ids, size_t *count) {
    const uint32_t *table = rl_task_table(context, RL_TEMPLATE);
    const rl_template_item *first = (const rl_template_item *)(table + 1), *last = first + table[0] - 1;
    for (; *count && first->id < RL_NONE - 1 && first->id == (uint32_t)**ids; first++) ++*ids, --*count;
    for (; *count && last->id < RL_NONE - 1 && last->id == (uint32_t)(*ids)[*count - 1]; last--) --*count;
}

int NAME_detokenize(NAME_context *context, const int32_t *ids, size_t count, char *text, size_t capacity,
                    size_t *bytes) {
    if (!rl_is_ready(context) || (!ids && count) || (!text && capacity) || !bytes) return RL_BAD_ARGUMENT;
    rl_speller speller;
    rl_start_speller(&speller, rl_scratch(context), 0);
    rl_leave_template(context, &ids, &count);
    *bytes = 0;
    for (size_t i = 0; i <= count; i++) {
        if (i < count && (ids[i] < 0 || ids[i] >= NAME_VOCABULARY)) return RL_BAD_INDEX;
        if (i < count) rl_spell(&speller, rl_tables(context), ids[i]);
        rl_text piece = rl_take_text(&speller, i == count);
        if (*bytes + (size_t)piece.count < capacity) *rl_put_text((uint8_t *)text + *bytes, piece) = 0;
        *bytes += (size_t)piece.count;
    }
    return *bytes < capacity ? RL_OK : RL_BAD_SIZE;
}
