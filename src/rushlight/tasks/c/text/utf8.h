/* UTF-8. Only rl_sequence_length and rl_is_utf8 take bytes that may be broken. */
#include "tasks/c/tables.h"

/* The length of the first character; 0 if it is cut short; or minus the bytes that one U+FFFD should replace. */
RL_FUNCTION rl_size rl_sequence_length(const uint8_t *bytes, rl_size count) {
    uint8_t lead = bytes[0];
    if (lead < 0x80) return 1;
    if (lead < 0xc2 || lead > 0xf4) return -1;
    rl_size length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    /* The second byte's range rules out overlong forms, surrogates and all past U+10FFFF. */
    uint8_t low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    uint8_t high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    for (rl_size i = 1; i < length; i++, low = 0x80, high = 0xbf) {
        if (i == count) return 0;
        if (bytes[i] < low || bytes[i] > high) return -i;
    }
    return length;
}

RL_FUNCTION int rl_is_utf8(rl_text text) {
    for (rl_size at = 0, length; at < text.count; at += length) {
        if ((length = rl_sequence_length(text.bytes + at, text.count - at)) <= 0) return 0;
    }
    return 1;
}

RL_INLINE int rl_continues_character(uint8_t byte) { return (byte & 0xc0) == 0x80; }

/* Reads the character at *at, and moves past it. */
RL_FUNCTION uint32_t rl_next_character(rl_text text, rl_size *at) {
    uint32_t character = text.bytes[(*at)++];
    if (character < 0x80) return character;
    int more = character < 0xe0 ? 1 : character < 0xf0 ? 2 : 3;
    for (character &= 0x3fu >> more; more; more--) character = character << 6 | (text.bytes[(*at)++] & 0x3f);
    return character;
}

RL_INLINE rl_size rl_after_character(rl_text text, rl_size at) { return rl_next_character(text, &at), at; }

RL_INLINE rl_size rl_before_character(rl_text text, rl_size at) {
    while (rl_continues_character(text.bytes[--at])) continue;
    return at;
}

RL_INLINE uint32_t rl_property_at(const uint32_t *table, rl_text text, rl_size at) {
    return rl_property(table, rl_next_character(text, &at));
}

/* These two return where the next byte goes. */
RL_FUNCTION uint8_t *rl_put_character(uint8_t *to, uint32_t character) {
    int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    *to++ = (uint8_t)((more ? 0xff80 >> more : 0) | character >> 6 * more);
    while (more--) *to++ = (uint8_t)(0x80 | (character >> 6 * more & 0x3f));
    return to;
}

RL_FUNCTION uint8_t *rl_put_text(uint8_t *to, rl_text text) {
    for (rl_size i = 0; i < text.count; i++) *to++ = text.bytes[i];
    return to;
}

RL_INLINE rl_text rl_part(rl_text text, rl_size start, rl_size end) {
    rl_text part = {text.bytes + start, end - start};
    return part;
}

RL_INLINE rl_text rl_text_between(const uint8_t *start, const uint8_t *end) {
    rl_text text = {start, end - start};
    return text;
}

RL_FUNCTION int rl_starts_with(rl_text text, rl_text start) {
    rl_size same = 0;
    while (same < start.count && same < text.count && text.bytes[same] == start.bytes[same]) same++;
    return same == start.count;
}

/* These two pass over the characters that have one of the bits of `kinds`. */
RL_FUNCTION rl_size rl_skip_forward(const uint32_t *table, uint32_t kinds, rl_text text, rl_size at) {
    while (at < text.count && rl_property_at(table, text, at) & kinds) at = rl_after_character(text, at);
    return at;
}

RL_FUNCTION rl_size rl_skip_back(const uint32_t *table, uint32_t kinds, rl_text text, rl_size at, rl_size limit) {
    for (rl_size before; at > limit; at = before) {
        if (!(rl_property_at(table, text, before = rl_before_character(text, at)) & kinds)) break;
    }
    return at;
}
