/* A classifier writes its best `label_count` labels, best first, and has NAME_LABELS. Names lie in the weights. */
#define NAME_LABELS @count@
typedef struct {
    const char *name;
    int32_t index;
    float score, logit;
} NAME_label;
