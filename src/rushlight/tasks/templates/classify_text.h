/* For one text, or for a pair. */
int NAME_classify(NAME_context *context, const NAME_text *texts, size_t count, NAME_label *labels, size_t label_count);

/* The ids include the special tokens. `types` may be null, for zeros. */
int NAME_classify_ids(NAME_context *context, const int32_t *ids, const int32_t *types, size_t count,
    NAME_label *labels, size_t label_count);
