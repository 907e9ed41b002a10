/* The task transcribe, for a model that scores a letter or a blank for each frame. A segment is a word.
   Sound that is longer than a window goes in overlapping ones, of which the margins are not read. */
#include "tasks/c/transcribe.h"

#define RL_LONGEST_WORD 64 /* letters in one segment */
#define RL_MARGIN_FRAMES (RL_WINDOW_FRAMES / 6)
#define RL_WINDOW_SAMPLES (RL_WINDOW_FRAMES * RL_HOP)

typedef struct {
    const float *samples;
    rl_size count, window; /* `window` is the first frame of the one that is scored */
    rl_size at, end;       /* the frames of it that are left */
    rl_size spaces;        /* that were heard and not yet spelled; -1 ahead of the first word */
    int32_t previous;
    int has_last_window;
    rl_speller speller;
} rl_transcript;
_Static_assert(sizeof(rl_transcript) <= RL_SESSION_BYTES, "a session must fit its buffer");

RL_FUNCTION int rl_score_window(NAME_context *context, rl_transcript *s, rl_size window) {
    const float *samples = s->samples + window * RL_HOP;
    rl_size left = s->count - window * RL_HOP, count = rl_least(left, RL_WINDOW_SAMPLES);
    if (count < RL_FEWEST_SAMPLES) {
        float *filled = RL_BUFFER(float, context, RL_WINDOW_AT);
        for (rl_size i = 0; i < RL_FEWEST_SAMPLES; i++) filled[i] = i < count ? samples[i] : 0;
        samples = filled, count = RL_FEWEST_SAMPLES;
    }
    s->window = window, s->has_last_window = left <= RL_WINDOW_SAMPLES;
    s->at = window ? RL_MARGIN_FRAMES : 0, s->end = (count - RL_FRAME_SAMPLES) / RL_HOP + 1;
    if (!s->has_last_window) s->end = RL_WINDOW_FRAMES - RL_MARGIN_FRAMES;
    return NAME_forward(context, (size_t)count, samples, RL_BUFFER(float, context, RL_SCORES_AT));
}

static int rl_start_transcript(NAME_context *context, const float *samples, rl_size count,
                               const NAME_options *options) {
    rl_transcript *s = RL_BUFFER(rl_transcript, context, RL_SESSION_AT);
    if (options->language[0] || options->translates) return RL_BAD_ARGUMENT;
    s->samples = samples, s->count = count, s->spaces = s->previous = -1;
    s->window = s->at = s->end = 0, s->has_last_window = 1;
    rl_start_speller(&s->speller, RL_BUFFER(uint8_t, context, RL_SPELLED_AT), 1);
    return count ? rl_score_window(context, s, 0) : RL_OK;
}

int NAME_next(NAME_context *context, NAME_segment *segment) {
    if (!rl_is_ready(context) || !context->is_answering || !segment) return RL_BAD_ARGUMENT;
    rl_transcript *s = RL_BUFFER(rl_transcript, context, RL_SESSION_AT);
    rl_size start = -1, end = s->window + s->at, spelled = 0;
    context->is_answering = 0;
    while (spelled < RL_LONGEST_WORD && !(s->at >= s->end && s->has_last_window)) {
        if (s->at >= s->end) {
            int status = rl_score_window(context, s, s->window + RL_WINDOW_FRAMES - 2 * RL_MARGIN_FRAMES);
            if (status != RL_OK) return status;
            continue;
        }
        const float *scores = RL_BUFFER(float, context, RL_SCORES_AT) + s->at * RL_SCORE_COUNT;
        int32_t token = rl_best_score(scores, 0, RL_SCORE_COUNT);
        int is_letter = token != RL_BLANK && token != RL_DELIMITER, is_new = token != s->previous;
        if (is_letter && is_new && s->spaces > 0) {
            if (start >= 0) break;
            rl_spell(&s->speller, rl_tables(context), RL_DELIMITER), spelled++, s->spaces--;
            continue;
        }
        if (is_letter && is_new) rl_spell(&s->speller, rl_tables(context), token), spelled++, s->spaces = 0;
        if (is_letter && start < 0) start = s->window + s->at;
        if (is_letter) end = s->window + s->at + 1;
        if (token == RL_DELIMITER && is_new && s->spaces >= 0) s->spaces++;
        s->previous = token, s->at++;
    }
    segment->is_last = s->at >= s->end && s->has_last_window;
    rl_give_text(segment, &s->speller, segment->is_last);
    segment->start = (float)(start < 0 ? end : start) / (RL_SAMPLE_RATE / (float)RL_HOP);
    segment->end = (float)end / (RL_SAMPLE_RATE / (float)RL_HOP);
    for (size_t i = 0; i < sizeof segment->language; i++) segment->language[i] = 0;
    context->is_answering = !segment->is_last;
    return RL_OK;
}
