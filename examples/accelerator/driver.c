/* Stands in for an accelerator's driver. Each tensor comes as its elements, its rank and its shape. */
#include <stddef.h>

static size_t count(size_t rank, const size_t *shape) {
    size_t total = 1;
    for (size_t axis = 0; axis < rank; axis++) total *= shape[axis];
    return total;
}

/* For a custom operator: its tensors, its result, then its numbers. */
int driver_soft_threshold(const float *x, size_t x_rank, const size_t *x_shape,
                          float *y, size_t y_rank, const size_t *y_shape, double threshold) {
    (void)y_rank, (void)y_shape;
    for (size_t i = 0; i < count(x_rank, x_shape); i++) {
        float limit = (float)threshold;
        y[i] = x[i] > limit ? x[i] - limit : x[i] < -limit ? x[i] + limit : 0;
    }
    return 0;
}

/* For a module: forward's tensors, the module's weights, then its result. */
int driver_channel_gain(const float *x, size_t x_rank, const size_t *x_shape,
                        const float *gain, size_t gain_rank, const size_t *gain_shape,
                        float *y, size_t y_rank, const size_t *y_shape) {
    (void)y_rank, (void)y_shape;
    if (gain_rank != 1) return 1;
    for (size_t i = 0; i < count(x_rank, x_shape); i++) y[i] = x[i] * gain[i % gain_shape[0]];
    return 0;
}

/* For a pattern: its inputs, then its result. This one refuses what it would have to broadcast. */
int driver_gate(const float *value, size_t value_rank, const size_t *value_shape,
                const float *gate, size_t gate_rank, const size_t *gate_shape,
                float *y, size_t y_rank, const size_t *y_shape) {
    size_t total = count(y_rank, y_shape);
    if (count(value_rank, value_shape) != total || count(gate_rank, gate_shape) != total) return 1;
    for (size_t i = 0; i < total; i++) y[i] = value[i] * (gate[i] > 0 ? gate[i] : 0);
    return 0;
}
