/* Null options are the repository's, which NAME_DEFAULT_OPTIONS also gives. All of them are for Whisper. */
typedef struct {
    char language[8];    /* a code such as "de", or empty to detect it */
    int32_t timestamps;  /* cuts a short sound into segments too */
    int32_t translates;  /* into English */
    uint32_t max_tokens; /* for each window of sound; 0 is the model's limit */
} NAME_options;
#define NAME_DEFAULT_OPTIONS {"@language@", 0, 0, 0}

/* A part of the transcript, which is all of their texts in a row. A text ends in a zero, and lasts until the next. */
typedef struct {
    const char *text;
    size_t bytes;
    char language[8];
    float start, end; /* in seconds */
    int32_t is_last;
} NAME_segment;

/* Gets each segment, and ends the transcript by returning other than 0. With a null callback, NAME_next gives one
   segment at a time, and the samples must last until the final one. */
typedef int (*NAME_callback)(void *user, const NAME_segment *segment);
int NAME_next(NAME_context *context, NAME_segment *segment);

/* Samples are one channel at 16 kHz, from -1 to 1. NaN or infinity gets NAME_BAD_VALUE. */
int NAME_transcribe(NAME_context *context, const float *samples, size_t count, const NAME_options *options,
    NAME_callback callback, void *user);
