/* Text is UTF-8, and broken UTF-8 gets NAME_BAD_VALUE. A text of more than NAME_TEXT_BYTES gets NAME_BAD_SIZE, unless
   the library has been lent memory for it. */
#define NAME_VOCABULARY @vocabulary@
#define NAME_TEXT_BYTES ((size_t)@bytes@)
#define NAME_TEXT_MEMORY_BYTES(text_bytes) ((size_t)@growth@ * (text_bytes) + @slack@)

/* Lends memory for longer texts, of up to 64 MiB. NAME_TEXT_MEMORY_BYTES serves any text of that length. Prose needs
   far less, and a text for which it is too little gets NAME_BAD_MEMORY. It must last until this is called with NULL. */
int NAME_use_text_memory(NAME_context *context, void *memory, size_t bytes);

/* Writes a text's ids with the tokenizer's special tokens, and their count. If that is more than `capacity`, the status
   is NAME_BAD_SIZE. */
int NAME_tokenize(NAME_context *context, const char *text, size_t bytes, int32_t *ids, size_t capacity, size_t *count);

/* Its inverse. It writes the text and a zero, and the bytes without that zero; NAME_BAD_SIZE if they do not fit. */
int NAME_detokenize(NAME_context *context, const int32_t *ids, size_t count, char *text, size_t capacity,
    size_t *bytes);
