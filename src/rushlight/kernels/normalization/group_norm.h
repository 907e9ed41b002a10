/* The statistics of a group norm, in one pass over x[image][channel][pixel], whose channels or pixels are adjacent.

   The first kernel takes each channel's moments in parts of `part` pixels. They are a center near the mean, the sum of
   the distances from it, and that of their squares, as moments[image][part][3][row]. The second joins the parts. */
#include "kernels/normalization/moments.h"

#define RL_CHANNELS_TOGETHER 64 /* in a unit of work, if they are adjacent. Model files count their work in these. */

/* A unit of work is one part of some channels, or of one. `row` is the channels, rounded up to a multiple of 16. */
typedef struct {
    const float *x;
    float *moments;
    rl_size channels, pixels, part, row, image_step, channel_step, pixel_step, has_channels_last;
} rl_f32_moments_args;

/* The center is the mean of a sample. However far out that lies, it is part of the variance, so little cancels. */
RL_INLINE void rl_moments_of_channels(float *to, rl_size row, const float *x, rl_size step, rl_size pixels,
                                      rl_size channels) {
    const rl_size run = 2 * RL_SUMMED_RUN;
    for (rl_size c = 0, samples = rl_least(pixels, run), apart = pixels / samples * step; c < channels; c += RL_LANES) {
        rl_vec sum = rl_splat(0);
        for (rl_size i = 0; i < samples; i++) sum += rl_load_part(x + i * apart + c, rl_least(channels - c, RL_LANES));
        rl_store(to + c, sum / (float)samples);
        rl_store(to + row + c, rl_splat(0)), rl_store(to + 2 * row + c, rl_splat(0));
    }
    for (rl_size first = 0; first < pixels; first += run) {
        for (rl_size c = 0; c < channels; c += RL_LANES) {
            rl_vec center = rl_load(to + c), sums = rl_splat(0), squares = sums;
            for (rl_size i = first, lanes = rl_least(channels - c, RL_LANES); i < rl_least(pixels, first + run); i++) {
                rl_vec distance = rl_load_part(x + i * step + c, lanes) - center;
                sums += distance, squares = rl_fma(distance, distance, squares);
            }
            rl_store(to + row + c, rl_load(to + row + c) + sums);
            rl_store(to + 2 * row + c, rl_load(to + 2 * row + c) + squares);
        }
    }
}

RL_FUNCTION float rl_moments_of_plane(const float *x, rl_size pixels, float center, float *squares) {
    return rl_moments(x, pixels, center, squares);
}

RL_FUNCTION void rl_f32_moments(const rl_f32_moments_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(a->channels > 0 && a->pixels > 0 && a->part > 0);
    RL_ASSERT((a->has_channels_last ? a->channel_step : a->pixel_step) == 1);
    rl_size together = a->has_channels_last ? RL_CHANNELS_TOGETHER : 1, row = a->row;
    rl_size parts = rl_blocks(a->pixels, a->part), blocks = rl_blocks(a->channels, together);
    for (rl_size unit = begin; unit < end; unit++) {
        rl_size image = unit / parts / blocks, channel = unit / parts % blocks * together, part = unit % parts;
        rl_size pixels = rl_least(a->part, a->pixels - part * a->part);
        const float *x = a->x + (image * a->image_step + channel * a->channel_step + part * a->part * a->pixel_step);
        float *to = a->moments + (image * parts + part) * 3 * row + channel;
        if (together > 1) {
            rl_moments_of_channels(to, row, x, a->pixel_step, pixels, rl_least(a->channels - channel, together));
        } else {
            /* A center of 0 serves if the mean is within a standard deviation of it, as then one bit cancels. */
            float sum = rl_moments_of_plane(x, pixels, 0, to + 2 * row), mean = sum / (float)pixels;
            to[0] = 0, to[row] = sum;
            if (2 * sum * mean < to[2 * row] && to[2 * row] < RL_INFINITY) continue;
            to[0] = mean, to[row] = rl_moments_of_plane(x, pixels, mean, to + 2 * row);
        }
    }
}

/* y[image][3][channel] is a center, a scale and a shift, so that the norm is (x - center) * scale + shift.
   A unit of work is one group of one image. */
typedef struct {
    const float *moments, *weight, *bias; /* weight and bias may be null */
    float *y;
    rl_size groups, width, pixels, part, row;
    rl_real epsilon;
} rl_f32_group_scales_args;

/* The mean distance of a group's elements from `center`, and its mean square. */
RL_FUNCTION float rl_join_moments(const rl_f32_group_scales_args *a, const float *moments, float center,
                                  float *square) {
    float sum = 0, squares = 0, lost = 0, lost_squares = 0, count = (float)a->pixels * (float)a->width;
    for (rl_size first = 0; first < a->pixels; first += a->part, moments += 3 * a->row) {
        float pixels = (float)rl_least(a->part, a->pixels - first);
        for (rl_size c = 0; c < a->width; c++) {
            float offset = moments[c] - center, own = moments[a->row + c], moved = own + pixels * offset;
            RL_ACCUMULATE(sum, lost, moved);
            if (square) RL_ACCUMULATE(squares, lost_squares, moments[2 * a->row + c] + offset * (own + moved));
        }
    }
    if (square) *square = (lost_squares == lost_squares ? squares + lost_squares : squares) / count;
    return (sum + lost) / count;
}

RL_FUNCTION void rl_f32_group_scales(const rl_f32_group_scales_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(a->groups > 0 && a->width > 0 && a->pixels > 0 && a->part > 0);
    rl_size channels = a->groups * a->width, parts = rl_blocks(a->pixels, a->part);
    for (rl_size unit = begin; unit < end; unit++) {
        rl_size image = unit / a->groups, first = unit % a->groups * a->width;
        const float *moments = a->moments + image * parts * 3 * a->row + first;
        float center = rl_join_moments(a, moments, 0, NULL), square, *y = a->y + image * 3 * channels;
        float correction = rl_join_moments(a, moments, center, &square);
        rl_vec variance = rl_max(rl_splat(0), rl_splat(square - correction * correction));
        float scale = 1 / rl_sqrt(variance + rl_real_value(a->epsilon))[0];
        for (rl_size c = first; c < first + a->width; c++) {
            float own = a->weight ? scale * a->weight[c] : scale;
            y[c] = center, y[channels + c] = own, y[2 * channels + c] = (a->bias ? a->bias[c] : 0) - correction * own;
        }
    }
}
