#define NAME_WIDTH @width@

/* Writes NAME_WIDTH floats for each text. */
int NAME_embed(NAME_context *context, const NAME_text *texts, size_t count, float *embeddings);

/* Writes NAME_WIDTH floats for one text's ids, which include its special tokens. */
int NAME_embed_ids(NAME_context *context, const int32_t *ids, size_t count, float *embedding);
