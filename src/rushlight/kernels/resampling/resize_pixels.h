/* Bilinear resizing of images whose channels are adjacent. Each output blends four pixels, in one pass.

   The tables are [output][2], of where each row and column of y reads, and by what weights.
   A unit of work is one row of one image of y. */
#include "kernels/resampling/places.h"

typedef struct {
    const float *x, *row_weights, *column_weights;
    const rl_loose_int64 *row_places, *column_places;
    float *y;
    rl_size channels, height, width, out_height, out_width, image_step, row_step, pixel_step;
    rl_size y_image_step, y_row_step, y_pixel_step;
} rl_f32_resize_pixels_args;

RL_INLINE void rl_blend_corners(float *y, const float *const *corners, const rl_vec *weights, rl_size at,
                                rl_size count) {
    rl_vec sum = rl_load_part(corners[0] + at, count) * weights[0];
    RL_UNROLL for (int i = 1; i < 4; i++) sum = rl_fma(rl_load_part(corners[i] + at, count), weights[i], sum);
    rl_store_part(y + at, sum, count);
}

RL_FUNCTION void rl_f32_resize_pixels(const rl_f32_resize_pixels_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(a->channels > 0 && a->height > 0 && a->width > 0 && a->out_height > 0);
    const rl_size channels = a->channels, whole = channels & -RL_LANES;
    for (rl_size unit = begin; unit < end; unit++) {
        rl_size image = unit / a->out_height, row = unit % a->out_height;
        const float *rows[2], *down = a->row_weights + 2 * row;
        RL_UNROLL for (int i = 0; i < 2; i++) {
            rl_size place = rl_place_inside(a->row_places[2 * row + i], a->height);
            rows[i] = a->x + (image * a->image_step + place * a->row_step);
        }
        for (rl_size column = 0; column < a->out_width; column++) {
            float *y = a->y + (image * a->y_image_step + row * a->y_row_step + column * a->y_pixel_step);
            const float *corners[4];
            rl_vec weights[4];
            RL_UNROLL for (int i = 0; i < 4; i++) {
                rl_size tap = 2 * column + i % 2;
                corners[i] = rows[i / 2] + rl_place_inside(a->column_places[tap], a->width) * a->pixel_step;
                weights[i] = rl_splat(down[i / 2] * a->column_weights[tap]);
            }
            for (rl_size at = 0; at < whole; at += RL_LANES) rl_blend_corners(y, corners, weights, at, RL_LANES);
            if (whole < channels) rl_blend_corners(y, corners, weights, whole, channels - whole);
        }
    }
}
