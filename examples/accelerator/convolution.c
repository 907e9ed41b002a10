/* Stands in for the driver of a convolution engine. The build writes this prototype into NAME-bound.h. */
#include <stddef.h>
#include <stdint.h>

/* y = clamp(conv2d(x, weight, bias) + residual, min, max). The bias and the residual may be NULL. */
int driver_convolution(const float *x, size_t x_rank, const size_t *x_shape,
                       const float *weight, size_t weight_rank, const size_t *weight_shape,
                       const float *bias, size_t bias_rank, const size_t *bias_shape,
                       const float *residual, size_t residual_rank, const size_t *residual_shape,
                       float *y, size_t y_rank, const size_t *y_shape,
                       const int64_t *stride, size_t stride_count,
                       const int64_t *padding, size_t padding_count,
                       const int64_t *dilation, size_t dilation_count,
                       int64_t groups, int64_t has_residual, int64_t has_clamp, double min, double max) {
    (void)weight_rank, (void)bias_rank, (void)bias_shape, (void)residual_rank, (void)residual_shape, (void)y_rank;
    (void)stride_count, (void)padding_count, (void)dilation_count;
    if (x_rank != 4) return 1;
    const ptrdiff_t height = (ptrdiff_t)x_shape[2], width = (ptrdiff_t)x_shape[3];
    const size_t outputs = y_shape[1], pixels = y_shape[2] * y_shape[3];
    const size_t inputs = weight_shape[1], taps = weight_shape[2] * weight_shape[3];

    for (size_t plane = 0; plane < y_shape[0] * outputs; plane++) {
        const size_t image = plane / outputs, output = plane % outputs, group = output / (outputs / (size_t)groups);
        const float *from = x + (image * x_shape[1] + group * inputs) * x_shape[2] * x_shape[3];
        const float *filter = weight + output * inputs * taps;
        for (size_t pixel = 0; pixel < pixels; pixel++) {
            const ptrdiff_t top = (ptrdiff_t)(pixel / y_shape[3]) * (ptrdiff_t)stride[0] - (ptrdiff_t)padding[0];
            const ptrdiff_t left = (ptrdiff_t)(pixel % y_shape[3]) * (ptrdiff_t)stride[1] - (ptrdiff_t)padding[1];
            float sum = bias ? bias[output] : 0;
            for (size_t tap = 0; tap < taps; tap++) {
                const ptrdiff_t row = top + (ptrdiff_t)(tap / weight_shape[3]) * (ptrdiff_t)dilation[0];
                const ptrdiff_t column = left + (ptrdiff_t)(tap % weight_shape[3]) * (ptrdiff_t)dilation[1];
                if (row < 0 || row >= height || column < 0 || column >= width) continue;
                for (size_t input = 0; input < inputs; input++) {
                    sum += from[((ptrdiff_t)input * height + row) * width + column] * filter[input * taps + tap];
                }
            }
            if (has_residual) sum += residual[plane * pixels + pixel];
            if (has_clamp) sum = sum < min ? (float)min : sum > max ? (float)max : sum;
            y[plane * pixels + pixel] = sum;
        }
    }
    return 0;
}
