/* Pixels are RGB with 3 channels, or RGBA with 4, of which alpha is ignored. A row starts `row_stride` bytes after the
   one above. Each side has from 1 to NAME_MAX_SIDE pixels. */
#define NAME_MAX_SIDE @most_side@
int NAME_classify(NAME_context *context, const uint8_t *pixels, size_t width, size_t height, size_t channels,
    size_t row_stride, NAME_label *labels, size_t label_count);
