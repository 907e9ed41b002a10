/* The task transcribe, for Whisper. It decodes one window of sound at a time, and the next starts at the last
   timestamp that closed a segment. A frame is one column of the spectrogram, and a timestamp counts two. */
#include "tasks/c/transcribe.h"

#define RL_WINDOW_SAMPLES (RL_WINDOW_FRAMES * RL_HOP)
#define RL_FIRST_TIMESTAMP (RL_NO_TIMESTAMPS + 1)
#define RL_DYNAMIC_RANGE 8 /* in powers of ten below the loudest of the whole sound */

/* The table has their count first. */
typedef struct {
    int32_t token;
    char code[8];
} rl_language;

typedef struct {
    const float *samples;
    rl_size count, frames;         /* of the whole sound; a short one is filled out to a window */
    rl_size seek, measured;        /* the first frame of this window, and of the one whose spectrogram is at hand */
    rl_size first, at, end;        /* in the history: the answer's start, the next segment's, and the answer's end */
    rl_size max_tokens;
    float floor;
    int has_timestamps;
    int32_t task;
    const rl_language *language;
    rl_speller speller;
} rl_transcript;
_Static_assert(sizeof(rl_transcript) <= RL_SESSION_BYTES, "a session must fit its buffer");

/* The log-mel spectrogram of the window at `seek`. The sound is mirrored at both ends. */
RL_FUNCTION int rl_measure_window(NAME_context *context, rl_transcript *s, rl_size seek) {
    if (s->measured == seek) return RL_OK;
    float *window = RL_BUFFER(float, context, RL_WINDOW_AT);
    rl_size last = rl_most(s->count, RL_WINDOW_SAMPLES) - 1;
    for (rl_size i = 0; i < RL_WINDOW_SAMPLES - RL_HOP + RL_FFT; i++) {
        rl_size at = seek * RL_HOP - RL_FFT / 2 + i;
        at = at < 0 ? -at : at > last ? 2 * last - at : at;
        window[i] = at >= 0 && at < s->count ? s->samples[at] : 0;
    }
    s->measured = seek;
    return NAME_spectrogram(context, window, RL_BUFFER(float, context, RL_FEATURES_AT));
}

static int rl_start_transcript(NAME_context *context, const float *samples, rl_size count,
                               const NAME_options *options) {
    rl_transcript *s = RL_BUFFER(rl_transcript, context, RL_SESSION_AT);
    const uint32_t *table = rl_task_table(context, RL_LANGUAGES);
    const rl_language *languages = (const rl_language *)(table + 1);
    s->language = NULL;
    for (uint32_t i = 0; i < table[0]; i++) {
        size_t same = 0;
        while (languages[i].code[same] && languages[i].code[same] == options->language[same]) same++;
        if (languages[i].code[same] == options->language[same]) s->language = languages + i;
    }
    if (table[0] == 1 && !options->language[0]) s->language = languages;
    if ((options->language[0] && !s->language) || (options->translates && RL_TRANSLATE < 0)) return RL_BAD_ARGUMENT;
    s->task = options->translates ? RL_TRANSLATE : s->language ? RL_TRANSCRIBE : RL_TASK_AFTER_DETECTION;
    s->samples = samples, s->count = count, s->frames = count ? rl_most(count, RL_WINDOW_SAMPLES) / RL_HOP : 0;
    s->has_timestamps = RL_ALWAYS_HAS_TIMESTAMPS || options->timestamps || s->frames > RL_WINDOW_FRAMES;
    s->max_tokens = options->max_tokens && options->max_tokens < RL_MOST_TOKENS ? (rl_size)options->max_tokens
                                                                                  : RL_MOST_TOKENS;
    s->seek = s->at = s->end = 0, s->measured = -1;

    /* Backwards, so that the first window is at hand afterwards. */
    const float *features = RL_BUFFER(float, context, RL_FEATURES_AT);
    float loudest = -RL_INFINITY;
    for (rl_size window = rl_blocks(s->frames, RL_WINDOW_FRAMES); window--;) {
        int status = rl_measure_window(context, s, window * RL_WINDOW_FRAMES);
        if (status != RL_OK) return status;
        int32_t frames = (int32_t)rl_least(s->frames - s->measured, RL_WINDOW_FRAMES);
        for (int32_t row = 0; row < RL_MEL_BINS * RL_WINDOW_FRAMES; row += RL_WINDOW_FRAMES) {
            float level = features[rl_best_score(features, row, row + frames)];
            if (level > loudest) loudest = level;
        }
    }
    s->floor = loudest - RL_DYNAMIC_RANGE;
    return RL_OK;
}

RL_INLINE int rl_encode_window(NAME_context *context, rl_transcript *s) {
    int status = rl_measure_window(context, s, s->seek);
    float *features = RL_BUFFER(float, context, RL_FEATURES_AT), floor = s->floor;
    rl_size frames = s->frames - s->seek;
    for (float *row = features; row < features + RL_MEL_BINS * RL_WINDOW_FRAMES; row += RL_WINDOW_FRAMES) {
        for (rl_size i = 0; i < RL_WINDOW_FRAMES; i++) {
            row[i] = i < frames ? ((row[i] > floor ? row[i] : floor) + 4) / 4 : 0;
        }
    }
    s->measured = -1;
    return status == RL_OK ? NAME_encode(context, features) : status;
}

/* Timestamps come in pairs and never go back, the answer starts with an early one, and one is taken wherever all of
   them together are likelier than any word. */
RL_INLINE void rl_apply_timestamp_rules(float *scores, const int32_t *answer, rl_size length) {
    int follows_one = length > 0 && answer[length - 1] >= RL_FIRST_TIMESTAMP;
    int closes = follows_one && length > 1 && answer[length - 2] < RL_FIRST_TIMESTAMP;
    int32_t earliest = RL_FIRST_TIMESTAMP;
    for (rl_size i = 0; i < length; i++) earliest = answer[i] >= RL_FIRST_TIMESTAMP ? answer[i] + !closes : earliest;
    rl_rule_out(scores, RL_NO_TIMESTAMPS, follows_one && !closes ? RL_SCORE_COUNT : earliest);
    rl_rule_out(scores, 0, length == 0 ? RL_FIRST_TIMESTAMP : closes ? RL_END_OF_TEXT : 0);
    if (length == 0) rl_rule_out(scores, RL_LAST_FIRST_TIMESTAMP + 1, RL_SCORE_COUNT);

    float word = scores[rl_best_score(scores, 0, RL_FIRST_TIMESTAMP)], total = 0;
    for (int32_t i = RL_FIRST_TIMESTAMP; i < RL_SCORE_COUNT; i++) {
        total += scores[i] > word ? 2 : rl_scalar_exp(scores[i] - word);
    }
    if (total > 1) rl_rule_out(scores, 0, RL_FIRST_TIMESTAMP);
}

RL_FUNCTION int rl_read_token(NAME_context *context, rl_transcript *s, int32_t token) {
    int32_t *last = RL_BUFFER(int32_t, context, RL_HISTORY_AT) + s->end++;
    *last = token;
    if (s->end == RL_MOST_TOKENS) return RL_OK;
    return NAME_decode(context, (size_t)s->end, last, (const uint8_t *)last, RL_BUFFER(float, context, RL_SCORES_AT));
}

RL_INLINE int rl_decode_window(NAME_context *context, rl_transcript *s) {
    const uint32_t *table = rl_task_table(context, RL_LANGUAGES);
    const rl_language *languages = (const rl_language *)(table + 1);
    float *scores = RL_BUFFER(float, context, RL_SCORES_AT);
    s->end = 0;
    int status = rl_encode_window(context, s);
    if (status != RL_OK || (status = rl_read_token(context, s, RL_START_OF_TRANSCRIPT))) return status;
    if (!s->language) {
        s->language = languages;
        for (const rl_language *each = languages; each < languages + table[0]; each++) {
            if (scores[each->token] > scores[s->language->token]) s->language = each;
        }
    }
    int32_t prompt[] = {s->language->token, s->task, s->has_timestamps ? -1 : RL_NO_TIMESTAMPS};
    for (int i = 0; i < 3 && status == RL_OK; i++) {
        if (prompt[i] >= 0) status = rl_read_token(context, s, prompt[i]);
    }

    const int32_t *answer = RL_BUFFER(int32_t, context, RL_HISTORY_AT) + (s->at = s->first = s->end);
    while (status == RL_OK && s->end < rl_least(s->first + s->max_tokens, RL_MOST_TOKENS)) {
        rl_rule_out_listed(scores, rl_task_table(context, RL_SUPPRESSED));
        if (s->end == s->first) rl_rule_out_listed(scores, rl_task_table(context, RL_SUPPRESSED_FIRST));
        if (s->has_timestamps) rl_apply_timestamp_rules(scores, answer, s->end - s->first);
        int32_t token = rl_best_score(scores, 0, RL_SCORE_COUNT);
        if (token == RL_END_OF_TEXT) break;
        status = rl_read_token(context, s, token);
    }
    return status;
}

/* The place of the second of two timestamps in a row, from `at` on, or 0. */
RL_FUNCTION rl_size rl_next_segment(const int32_t *history, rl_size at, rl_size end) {
    while (++at < end) {
        if (history[at - 1] >= RL_FIRST_TIMESTAMP && history[at] >= RL_FIRST_TIMESTAMP) return at;
    }
    return 0;
}

/* Takes the next segment of the window's answer, and gives its ends in frames. After the last, it moves `seek`. */
RL_INLINE rl_size rl_cut_segment(rl_transcript *s, const int32_t *history, rl_size *start, rl_size *end) {
    rl_size frames = rl_least(s->frames - s->seek, RL_WINDOW_FRAMES), cut = rl_next_segment(history, s->at, s->end);
    int is_whole = s->end - s->first > 1 && history[s->end - 1] >= RL_FIRST_TIMESTAMP &&
                   history[s->end - 2] < RL_FIRST_TIMESTAMP;
    int has_pairs = cut || s->at > s->first;
    rl_size stop = cut ? cut : s->end, closing = stop - 1;
    while (closing >= s->at && history[closing] < RL_FIRST_TIMESTAMP) closing--;
    rl_size length = closing >= s->at ? 2 * (history[closing] - RL_FIRST_TIMESTAMP) : 0;
    *start = s->seek + (has_pairs ? 2 * rl_most(history[s->at] - RL_FIRST_TIMESTAMP, 0) : 0);
    *end = s->seek + (length || has_pairs ? length : frames / 2 * 2);
    s->at = stop;
    if (cut && (is_whole || rl_next_segment(history, cut, s->end))) return stop;
    /* What follows the last pair is unfinished, and the next window hears it again. */
    s->seek += cut && length ? length : frames;
    s->at = s->end;
    return stop;
}

int NAME_next(NAME_context *context, NAME_segment *segment) {
    if (!rl_is_ready(context) || !context->is_answering || !segment) return RL_BAD_ARGUMENT;
    rl_transcript *s = RL_BUFFER(rl_transcript, context, RL_SESSION_AT);
    const int32_t *history = RL_BUFFER(int32_t, context, RL_HISTORY_AT);
    context->is_answering = 0;
    int status = s->at == s->end && s->frames ? rl_decode_window(context, s) : RL_OK;
    if (status != RL_OK) return status;

    rl_size start = 0, end = 0, at = s->at, stop = s->frames ? rl_cut_segment(s, history, &start, &end) : 0;
    rl_start_speller(&s->speller, RL_BUFFER(uint8_t, context, RL_SPELLED_AT), 1);
    for (; at < stop; at++) {
        if (history[at] < RL_END_OF_TEXT) rl_spell(&s->speller, rl_tables(context), history[at]);
    }
    rl_give_text(segment, &s->speller, 1);
    if (!s->has_timestamps) end = rl_least(end, rl_blocks(s->count, RL_HOP));
    segment->start = (float)start / (RL_SAMPLE_RATE / (float)RL_HOP);
    segment->end = (float)end / (RL_SAMPLE_RATE / (float)RL_HOP);
    for (size_t i = 0; i < sizeof segment->language; i++) segment->language[i] = s->language ? s->language->code[i] : 0;
    segment->is_last = s->at == s->end && s->seek >= s->frames;
    context->is_answering = !segment->is_last;
    return RL_OK;
}
