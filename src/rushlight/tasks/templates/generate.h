/* The context: the most tokens that the model reads. A longer prompt gets NAME_BAD_SIZE. */
#define NAME_MAX_TOKENS @context@

/* Null options are the repository's, which NAME_DEFAULT_OPTIONS also gives. */
typedef struct {
    uint64_t seed;            /* 0 by default, so give another to get another answer */
    uint32_t max_tokens;
    uint32_t top_k;           /* 0 is no limit */
    float temperature;        /* 0 takes the likeliest token */
    float top_p;              /* above 0, and 1 is no limit */
    float repetition_penalty; /* above 0, and 1 is none */
    uint32_t stop_count;      /* of stop_tokens, which end the answer as the repository's own do */
    int32_t stop_tokens[8];
} NAME_options;
#define NAME_DEFAULT_OPTIONS {0, @max_tokens@, @top_k@, @temperature@f, @top_p@f, @repetition_penalty@f, 0, {0}}

/* One token of the answer, and the text that it completes: whole characters, perhaps none, and then a zero.
   The text lasts until the next piece. `finish` is 0 until the last. */
enum { NAME_GOES_ON, NAME_AT_STOP_TOKEN, NAME_AT_MAX_TOKENS, NAME_AT_FULL_CONTEXT };
typedef struct {
    const char *text;
    size_t bytes;
    int32_t token, finish;
} NAME_piece;

/* Gets each piece, and ends the answer by returning other than 0. With a null callback, a function only takes its
   prompt, and NAME_next then gives one piece at a time. A prompt's start is not read again if the last call read it. */
typedef int (*NAME_callback)(void *user, const NAME_piece *piece);
int NAME_next(NAME_context *context, NAME_piece *piece);

/* Goes on from a text or, for a model with an encoder, answers it. */
int NAME_generate(NAME_context *context, const char *prompt, size_t bytes, const NAME_options *options,
    NAME_callback callback, void *user);

int NAME_generate_ids(NAME_context *context, const int32_t *ids, size_t count, const NAME_options *options,
    NAME_callback callback, void *user);

/* Answers a whole conversation. NAME_BAD_VALUE says that the chat template does not take these messages. */
enum { NAME_SYSTEM, NAME_USER, NAME_ASSISTANT };
typedef struct {
    int32_t role;
    const char *text;
    size_t bytes;
} NAME_message;
int NAME_chat(NAME_context *context, const NAME_message *messages, size_t count, const NAME_options *options,
    NAME_callback callback, void *user);
