/* Depthwise 3x3 with a stride of 1 or 2 along the row, no dilation along it, and no residual.
   The nine weights stay in registers while the window slides, and each input is loaded once for each output row.
   A unit of work is one output row. */
#include "cpu/epilogue.h"
#include "cpu/window.h"

/* y is dense with channels last. weights is [3][3][channels]. */
typedef struct {
    const float *x, *weights;
    float *y;
    rl_size channels;
    rl_window window;
    rl_epilogue epilogue;
    const float *zeros; /* RL_LANES or more, read in place of padding */
} rl_f32_depthwise_3x3_args;

/* Three input rows, for one vector of channels. */
typedef struct {
    const float *rows[3];
    rl_size steps[3], width, lanes;
} rl_band;

RL_INLINE void rl_band_column(const rl_band *band, rl_size x, rl_vec column[3]) {
    if (__builtin_expect(rl_inside(x, band->width), 1)) {
        RL_UNROLL for (int i = 0; i < 3; i++) column[i] = rl_load_part(band->rows[i] + x * band->steps[i], band->lanes);
    } else {
        RL_UNROLL for (int i = 0; i < 3; i++) column[i] = rl_splat(0);
    }
}

RL_INLINE rl_vec rl_add_column(rl_vec sum, const rl_vec column[3], const rl_vec weights[9], int tap_x) {
    RL_UNROLL for (int i = 0; i < 3; i++) sum = rl_fma(column[i], weights[i * 3 + tap_x], sum);
    return sum;
}

RL_INLINE void rl_slide_3x3(const rl_f32_depthwise_3x3_args *a, const rl_band *band, rl_size channel, float *y) {
    rl_size channels = a->channels, lanes = band->lanes, x = -a->window.pad_left, outputs = a->window.out_width;
    rl_vec weights[9], column[3];
    RL_UNROLL for (int tap = 0; tap < 9; tap++) weights[tap] = rl_load_part(a->weights + tap * channels + channel, lanes);
    rl_vec bias = a->epilogue.bias ? rl_load_part(a->epilogue.bias + channel, lanes) : rl_splat(0);
    rl_vec low = rl_splat(rl_real_value(a->epilogue.low)), high = rl_splat(rl_real_value(a->epilogue.high));

    rl_band_column(band, x++, column);
    rl_vec one_column = rl_add_column(bias, column, weights, 0);
    if (a->window.stride_x == 2) {
        for (; outputs; outputs--, y += channels) {
            rl_band_column(band, x++, column);
            rl_vec two_columns = rl_add_column(one_column, column, weights, 1);
            rl_band_column(band, x++, column);
            rl_store_part(y, rl_clamp(rl_add_column(two_columns, column, weights, 2), low, high), lanes);
            one_column = rl_add_column(bias, column, weights, 0);
        }
        return;
    }
    rl_band_column(band, x++, column);
    rl_vec two_columns = rl_add_column(one_column, column, weights, 1);
    one_column = rl_add_column(bias, column, weights, 0);
    for (; outputs; outputs--, y += channels) {
        rl_band_column(band, x++, column);
        rl_store_part(y, rl_clamp(rl_add_column(two_columns, column, weights, 2), low, high), lanes);
        two_columns = rl_add_column(one_column, column, weights, 1);
        one_column = rl_add_column(bias, column, weights, 0);
    }
}

/* The same in few bytes, with nothing kept in registers. */
RL_INLINE void rl_plain_3x3(const rl_f32_depthwise_3x3_args *a, const rl_band *band, rl_size channel, float *y) {
    rl_vec low = rl_splat(rl_real_value(a->epilogue.low)), high = rl_splat(rl_real_value(a->epilogue.high));
    for (rl_size output = 0; output < a->window.out_width; output++, y += a->channels) {
        rl_vec sum = a->epilogue.bias ? rl_load_part(a->epilogue.bias + channel, band->lanes) : rl_splat(0);
        for (int tap = 0; tap < 9; tap++) {
            rl_size x = output * (a->window.stride_x == 2 ? 2 : 1) - a->window.pad_left + tap % 3;
            const float *from = rl_inside(x, band->width) ? band->rows[tap / 3] + x * band->steps[tap / 3] : a->zeros;
            sum = rl_fma(rl_load_part(from, band->lanes), rl_load_part(a->weights + tap * a->channels + channel, band->lanes), sum);
        }
        rl_store_part(y, rl_clamp(sum, low, high), band->lanes);
    }
}

RL_FUNCTION void rl_f32_depthwise_3x3(const rl_f32_depthwise_3x3_args *a, rl_size begin, rl_size end) {
    const rl_window *w = &a->window;
    for (rl_size row = begin; row < end; row++) {
        const float *image = a->x + row / w->out_height * w->image_step;
        rl_size top = row % w->out_height * w->stride_y - w->pad_top;
        float *y = a->y + row * w->out_width * a->channels;
        for (rl_size channel = 0; channel < a->channels; channel += RL_LANES) {
            /* Without masks, the last vector steps back to be whole, and does some channels again. */
            int is_whole = !RL_HAS_MASKS && (RL_LANES == 1 || a->channels >= RL_LANES);
            if (is_whole) channel = rl_least(channel, a->channels - RL_LANES);
            rl_band band;
            band.width = w->width;
            band.lanes = rl_least(a->channels - channel, RL_LANES);
            RL_UNROLL for (int i = 0; i < 3; i++) {
                rl_size source = top + i * w->dilation_y;
                band.rows[i] = rl_inside(source, w->height) ? image + source * w->row_step + channel : a->zeros;
                band.steps[i] = rl_inside(source, w->height) ? w->pixel_step : 0;
            }
            if (is_whole) band.lanes = RL_LANES;
            if (is_whole || RL_HAS_MASKS) rl_slide_3x3(a, &band, channel, y + channel);
            else rl_plain_3x3(a, &band, channel, y + channel);
        }
        rl_activate(&a->epilogue, y, 1, w->out_width * a->channels, 0);
    }
}
