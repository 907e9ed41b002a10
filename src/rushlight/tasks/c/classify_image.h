/* The task classify, for an image. */
#include "tasks/c/labels.h"
#include "tasks/c/resize.h"

/* One side after resizing. With RL_SHORTER_SIDE, the image keeps its proportions. */
RL_INLINE int32_t rl_resized_side(size_t side, size_t other, int32_t fixed) {
    return RL_SHORTER_SIDE ? (int32_t)((uint32_t)(RL_SHORTER_SIDE * side) / (uint32_t)(side < other ? side : other))
                           : fixed;
}

/* Where the crop starts. transformers rounds half a pixel down, and torchvision to an even number. */
RL_INLINE int32_t rl_margin(int32_t spare) { return spare / 2 + (RL_ROUNDS_TO_EVEN && spare % 4 == 3); }

int NAME_classify(NAME_context *context, const uint8_t *pixels, size_t width, size_t height, size_t channels,
                  size_t row_stride, NAME_label *labels, size_t label_count) {
    if (!rl_can_label(context, labels, label_count) || !pixels) return RL_BAD_ARGUMENT;
    if (width - 1 >= NAME_MAX_SIDE || height - 1 >= NAME_MAX_SIDE) return RL_BAD_SIZE;
    if (channels < 3 || channels > 4 || row_stride < width * channels) return RL_BAD_SIZE;

    enum { area = RL_IMAGE_WIDTH * RL_IMAGE_HEIGHT };
    rl_resize_axis across, down;
    int32_t *sums = rl_scratch(context), *rest = sums + 3 * area;
    int32_t new_width = rl_resized_side(width, height, RL_RESIZED_WIDTH);
    int32_t new_height = rl_resized_side(height, width, RL_RESIZED_HEIGHT);
    int32_t left = rl_margin(new_width - RL_IMAGE_WIDTH), top = rl_margin(new_height - RL_IMAGE_HEIGHT);
    rest = rl_plan_resize(&across, rest, RL_FILTER, (int32_t)width, new_width, left, RL_IMAGE_WIDTH);
    rest = rl_plan_resize(&down, rest, RL_FILTER, (int32_t)height, new_height, top, RL_IMAGE_HEIGHT);
    across.stride = channels, down.stride = row_stride;
    int32_t fewer_rows = (int32_t)height - new_height, fewer_columns = (int32_t)width - new_width;
    int goes_down = RL_MAY_GO_DOWN_FIRST && fewer_rows > 0 && fewer_rows > 2 * fewer_columns;
    rl_resize_pixels(goes_down ? &down : &across, goes_down ? &across : &down, pixels, (uint8_t *)rest, sums);

    /* The table has what each plane holds for each of the 256 values. */
    const float *levels = (const float *)(const void *)rl_task_table(context, RL_LEVELS);
    float *planes = RL_BUFFER(float, context, RL_PLANES_AT);
    for (rl_size plane = 0; plane < 3; plane++) {
        const int32_t *sum = sums + (RL_IS_BGR ? 2 - plane : plane);
        for (rl_size i = 0; i < area; i++) {
            rl_size at = goes_down ? i % RL_IMAGE_WIDTH * RL_IMAGE_HEIGHT + i / RL_IMAGE_WIDTH : i;
            planes[plane * area + i] = levels[256 * plane + rl_rounded_pixel(sum[3 * at])];
        }
    }
    int status = NAME_forward(context, planes, RL_BUFFER(float, context, RL_LOGITS_AT));
    return rl_best_labels(context, status, labels, label_count);
}
