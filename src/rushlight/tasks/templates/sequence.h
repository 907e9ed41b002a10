/* The most tokens that the model reads. A longer text is cut as the repository says, and more ids get NAME_BAD_SIZE. */
#define NAME_MAX_TOKENS @context@

typedef struct {
    const char *text;
    size_t bytes;
} NAME_text;
