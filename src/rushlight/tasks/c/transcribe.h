/* What both kinds of speech model share. Each defines NAME_next and rl_start_transcript. */
#include "tasks/c/scores.h"
#include "tasks/c/task.h"
#include "tasks/c/text/speller.h"

#define RL_SAMPLE_RATE 16000

static int rl_start_transcript(NAME_context *context, const float *samples, rl_size count, const NAME_options *options);

RL_INLINE void rl_give_text(NAME_segment *segment, rl_speller *speller, int is_whole) {
    rl_text text = rl_take_text(speller, is_whole);
    segment->text = (const char *)text.bytes, segment->bytes = (size_t)text.count;
}

int NAME_transcribe(NAME_context *context, const float *samples, size_t count, const NAME_options *options,
                    NAME_callback callback, void *user) {
    static const NAME_options defaults = NAME_DEFAULT_OPTIONS;
    if (!rl_is_ready(context) || (!samples && count)) return RL_BAD_ARGUMENT;
    context->is_answering = 0;
    if (count > INTPTR_MAX / sizeof *samples) return RL_BAD_SIZE;
    for (size_t i = 0; i < count; i++) {
        if (!(samples[i] > -RL_INFINITY && samples[i] < RL_INFINITY)) return RL_BAD_VALUE;
    }
    int status = rl_start_transcript(context, samples, (rl_size)count, options ? options : &defaults);
    context->is_answering = status == RL_OK;
    for (NAME_segment segment; callback && context->is_answering;) {
        if ((status = NAME_next(context, &segment)) == RL_OK && callback(user, &segment)) context->is_answering = 0;
    }
    return status;
}
