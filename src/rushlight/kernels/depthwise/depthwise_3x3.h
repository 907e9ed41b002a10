/* Depthwise 3x3 with a stride of 1 or 2 along the row, no dilation along it, and no residual.
   The nine weights stay in registers while the window slides, and each input is loaded once for each output row.
   A unit of work is one output row. */
#include "kernels/common/epilogue.h"
#include "kernels/common/window.h"

/* y is dense with channels last. weights is [3][3][channels]. */
typedef struct {
    const float *x, *weights;
    float *y;
    rl_size channels;
    rl_window window;
    rl_epilogue epilogue;
    const float *zeros; /* RL_LANES or more, read in place of padding */
} rl_f32_depthwise_3x3_args;

/* The three input rows under an output row. One in the padding is the zeros, for every pixel and channel. */
typedef struct {
    const float *rows[3];
    rl_size steps[3], is_inside[3];
} rl_band;

/* `row` is null in the padding. */
RL_INLINE void rl_set_band_row(rl_band *band, int i, const float *row, rl_size step, const float *zeros) {
    band->rows[i] = row ? row : zeros, band->steps[i] = row ? step : 0, band->is_inside[i] = row ? -1 : 0;
}

/* Adds a column of the band to each of up to three sums, with the taps that it has in their windows, and moves on. */
RL_INLINE void rl_take_column(rl_band *band, rl_size lanes, const rl_vec weights[9], rl_vec *as_left, rl_vec *as_middle,
                              rl_vec *as_right) {
    RL_UNROLL for (int i = 0; i < 3; i++) {
        rl_vec x = rl_load_part(band->rows[i], lanes);
        band->rows[i] += band->steps[i];
        if (as_right) *as_right = rl_fma(x, weights[i * 3 + 2], *as_right);
        if (as_middle) *as_middle = rl_fma(x, weights[i * 3 + 1], *as_middle);
        if (as_left) *as_left = rl_fma(x, weights[i * 3], *as_left);
    }
}

/* For at most one column of padding on each side. `inner` outputs have their right column inside the image. */
RL_INLINE void rl_slide_3x3(const rl_f32_depthwise_3x3_args *a, const rl_band *whole, rl_size channel, rl_size lanes,
                            rl_size inner, float *y) {
    rl_size channels = a->channels;
    rl_band band;
    rl_vec weights[9];
    RL_UNROLL for (int i = 0; i < 3; i++) {
        band.steps[i] = whole->steps[i];
        band.rows[i] = whole->rows[i] + (whole->is_inside[i] & channel);
    }
    RL_UNROLL for (int tap = 0; tap < 9; tap++)
        weights[tap] = rl_load_part(a->weights + tap * channels + channel, lanes);
    rl_vec bias = a->epilogue.bias ? rl_load_part(a->epilogue.bias + channel, lanes) : rl_splat(0);
    rl_vec low = rl_splat(rl_real_value(a->epilogue.low)), high = rl_splat(rl_real_value(a->epilogue.high));

    rl_vec sum = bias, next = bias;
    if (!a->window.pad_left) rl_take_column(&band, lanes, weights, &sum, NULL, NULL);
    if (a->window.stride_x == 2) {
        for (rl_size left = inner; left; left--, y += channels, sum = next, next = bias) {
            rl_take_column(&band, lanes, weights, NULL, &sum, NULL);
            rl_take_column(&band, lanes, weights, &next, NULL, &sum);
            rl_store_part(y, rl_clamp(sum, low, high), lanes);
        }
        if (inner < a->window.out_width) rl_take_column(&band, lanes, weights, NULL, &sum, NULL);
    } else {
        rl_take_column(&band, lanes, weights, &next, &sum, NULL);
        for (rl_size left = inner; left; left--, y += channels) {
            rl_vec later = bias;
            rl_take_column(&band, lanes, weights, &later, &next, &sum);
            rl_store_part(y, rl_clamp(sum, low, high), lanes);
            sum = next, next = later;
        }
    }
    if (inner < a->window.out_width) rl_store_part(y, rl_clamp(sum, low, high), lanes);
}

/* The same for any padding and few channels, with nothing kept in registers. */
RL_INLINE void rl_plain_3x3(const rl_f32_depthwise_3x3_args *a, const rl_band *band, rl_size channel, float *y) {
    rl_size lanes = rl_least(a->channels - channel, RL_LANES);
    rl_vec low = rl_splat(rl_real_value(a->epilogue.low)), high = rl_splat(rl_real_value(a->epilogue.high));
    for (rl_size output = 0; output < a->window.out_width; output++, y += a->channels) {
        rl_vec sum = a->epilogue.bias ? rl_load_part(a->epilogue.bias + channel, lanes) : rl_splat(0);
        for (int tap = 0; tap < 9; tap++) {
            rl_size x = output * (a->window.stride_x == 2 ? 2 : 1) - a->window.pad_left + tap % 3;
            rl_size offset = (band->is_inside[tap / 3] & channel) + x * band->steps[tap / 3];
            rl_vec weight = rl_load_part(a->weights + tap * a->channels + channel, lanes);
            sum = rl_fma(rl_load_part(rl_inside(x, a->window.width) ? band->rows[tap / 3] + offset : a->zeros, lanes),
                         weight, sum);
        }
        rl_store_part(y, rl_clamp(sum, low, high), lanes);
    }
}

RL_FUNCTION void rl_depthwise_3x3_row(const rl_f32_depthwise_3x3_args *a, const rl_band *band, float *y) {
    RL_ASSERT(a->window.taps_y == 3 && a->window.taps_x == 3 && !a->epilogue.residual);
    RL_ASSERT(a->window.stride_x <= 2 && a->window.dilation_x == 1);
    const rl_window *w = &a->window;
    const int has_free_masks = RL_LANES == 16;
    rl_size channels = a->channels;
    rl_size overhang = (w->out_width - 1) * (w->stride_x == 2 ? 2 : 1) + 3 - w->pad_left - w->width;
    int slides = rl_inside(w->pad_left, 2) && overhang <= 1 && (has_free_masks || channels >= RL_LANES);
    for (rl_size channel = 0; channel < channels; channel += RL_LANES) {
        if (RL_COMPACT || !slides) {
            rl_plain_3x3(a, band, channel, y + channel);
            continue;
        }
        if (!has_free_masks)
            channel = rl_least(channel, channels - RL_LANES); /* The last vector steps back to be whole. */
        rl_size lanes = has_free_masks ? rl_least(channels - channel, RL_LANES) : RL_LANES;
        rl_slide_3x3(a, band, channel, lanes, w->out_width - (overhang == 1), y + channel);
    }
    rl_activate(&a->epilogue, y, 1, w->out_width * channels, 0);
}

RL_FUNCTION void rl_f32_depthwise_3x3(const rl_f32_depthwise_3x3_args *a, rl_size begin, rl_size end) {
    const rl_window *w = &a->window;
    for (rl_size row = begin; row < end; row++) {
        const float *image = a->x + row / w->out_height * w->image_step;
        rl_size source = row % w->out_height * w->stride_y - w->pad_top;
        rl_band band;
        for (int i = 0; i < 3; i++, source += w->dilation_y) {
            rl_set_band_row(&band, i, rl_inside(source, w->height) ? image + source * w->row_step : NULL, w->pixel_step,
                            a->zeros);
        }
        rl_depthwise_3x3_row(a, &band, a->y + row * w->out_width * a->channels);
    }
}
