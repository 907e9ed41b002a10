/* What resizing and sampling read and write. */
#include "kernels/resampling/grid_sample.h"
#include "kernels/resampling/resize.h"
#include "kernels/resampling/resize_pixels.h"
#include "runtime/c/extents.h"

RL_FUNCTION void rl_f32_resize_check(rl_machine *m, const rl_f32_resize_args *a, rl_size work) {
    RL_NEEDS((a->taps == 1 || a->taps == 2 || a->taps == 4) && a->band > 0 && a->height > 0 && a->width > 0);
    RL_NEEDS(a->planes > 0 && a->out_height > 0 && a->out_width > 0);
    int64_t rows = rl_wide(a->planes) * a->out_height;
    RL_NEEDS(work <= rl_times(rl_blocks(rows, a->band), rl_blocks(a->out_width, RL_RESIZED_COLUMNS)));
    RL_READS(a->x, a->planes, a->plane_step, a->height, a->row_step, a->width);
    RL_READS(a->row_places, rl_wide(a->out_height) * a->taps);
    RL_READS(a->column_places, rl_wide(a->out_width) * a->taps);
    RL_READS(a->row_weights, rl_wide(a->out_height) * a->taps * (a->taps > 1));
    RL_READS(a->column_weights, rl_wide(a->out_width) * a->taps * (a->taps > 1));
    RL_WRITES(a->y, rl_times(rows, a->out_width));
}

RL_FUNCTION void rl_f32_resize_pixels_check(rl_machine *m, const rl_f32_resize_pixels_args *a, rl_size work) {
    RL_NEEDS(a->channels > 0 && a->height > 0 && a->width > 0 && a->out_height > 0 && a->out_width > 0);
    int64_t images = rl_blocks(work, a->out_height);
    RL_READS(a->x, images, a->image_step, a->height, a->row_step, a->width, a->pixel_step, a->channels);
    RL_READS(a->row_places, rl_wide(a->out_height) * 2);
    RL_READS(a->row_weights, rl_wide(a->out_height) * 2);
    RL_READS(a->column_places, rl_wide(a->out_width) * 2);
    RL_READS(a->column_weights, rl_wide(a->out_width) * 2);
    RL_WRITES(a->y, images, a->y_image_step, a->out_height, a->y_row_step, a->out_width, a->y_pixel_step, a->channels);
}

/* Positions must be exact as floats, and offsets fit 32 bits. */
RL_FUNCTION void rl_f32_grid_sample_check(rl_machine *m, const rl_f32_grid_sample_args *a, rl_size work) {
    RL_NEEDS(a->points > 0 && rl_below(a->height - 1, 1 << 24) && rl_below(a->width - 1, 1 << 24));
    RL_NEEDS(a->row_step >= 0 && a->pixel_step >= 0 && (!a->has_channels_last || a->channel_step == 1));
    RL_NEEDS(rl_wide(a->height - 1) * a->row_step + rl_wide(a->width - 1) * a->pixel_step <= INT32_MAX);
    int64_t images = rl_blocks(work, rl_blocks(a->points, RL_SAMPLED_POINTS));
    RL_READS(a->x, images, a->image_step, a->channels, a->channel_step, a->height, a->row_step, a->width,
             a->pixel_step);
    RL_READS(a->grid, images * a->points * 2);
    RL_WRITES(a->y, rl_times(images * a->points, a->channels));
}
