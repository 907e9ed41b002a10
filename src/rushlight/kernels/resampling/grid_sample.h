/* Bilinear samples of images at the points of a grid, with zeros or the border outside. x and y have the same layout:
   either their channels are adjacent, or their pixels. A unit of work is RL_SAMPLED_POINTS points of one image. */
#include "kernels/math/bits.h"
#include "kernels/math/round.h"
#include "kernels/common/lanes.h"

#define RL_SAMPLED_POINTS 64 /* Model files count their work in these. */

/* grid is dense, [image][point][2], with x first. y is dense. */
typedef struct {
    const float *x, *grid;
    float *y;
    rl_size channels, points, height, width, image_step, channel_step, row_step, pixel_step;
    rl_size aligns_corners, repeats_border, has_channels_last;
} rl_f32_grid_sample_args;

/* The two neighbours of some points along one axis. One that is outside has the offset 0, and is not `seen`. */
typedef struct {
    rl_ints offsets[2], seen[2];
    rl_ints pair, is_moved; /* The first of two places inside that hold those seen, and whether that is another. */
    rl_vec weights[2];
} rl_neighbours;

RL_INLINE void rl_find_neighbours(rl_neighbours *n, const rl_f32_grid_sample_args *a, rl_vec coordinates, rl_size size,
                                  rl_size step) {
    float length = (float)size;
    rl_vec moved = coordinates + 1;
    rl_vec source = a->aligns_corners ? moved * ((length - 1) / 2) : moved * (length / 2) - 0.5f;
    if (a->repeats_border) source = rl_min(rl_select(source > 0, source, rl_splat(0)), rl_splat(length - 1));
    rl_vec place = rl_floor(source);
    rl_vec pair = rl_select(place > 0, rl_min(place, rl_splat(length - 2)), rl_splat(0));
    n->pair = __builtin_convertvector(pair, rl_ints), n->is_moved = pair != place;
    n->weights[1] = source - place, n->weights[0] = 1 - n->weights[1];
    RL_UNROLL for (int i = 0; i < 2; i++, place += 1) {
        n->seen[i] = (place >= 0) & (place < length);
        n->offsets[i] = __builtin_convertvector(rl_zero_where(~n->seen[i], place), rl_ints) * (int32_t)step;
    }
}

/* The four corners of a vector of points. */
typedef struct {
    rl_ints offsets[4], seen[4], pairs[2], is_moved;
    rl_vec weights[4];
} rl_corners;

RL_INLINE void rl_find_corners(rl_corners *c, const rl_f32_grid_sample_args *a, const float *grid, rl_size points) {
    rl_vec first = rl_load_part(grid, rl_least(2 * points, RL_LANES)), second = first;
    if (2 * points > RL_LANES) second = rl_load_part(grid + RL_LANES, 2 * points - RL_LANES);
    rl_neighbours down, across;
    rl_find_neighbours(&across, a, rl_look_up_lanes(first, second, 2 * rl_lane_numbers()), a->width, a->pixel_step);
    rl_find_neighbours(&down, a, rl_look_up_lanes(first, second, 2 * rl_lane_numbers() + 1), a->height, a->row_step);
    c->pairs[0] = down.offsets[0] + across.pair, c->pairs[1] = down.offsets[1] + across.pair;
    c->is_moved = across.is_moved;
    RL_UNROLL for (int i = 0; i < 4; i++) {
        c->offsets[i] = down.offsets[i / 2] + across.offsets[i % 2], c->seen[i] = down.seen[i / 2] & across.seen[i % 2];
        c->weights[i] = down.weights[i / 2] * across.weights[i % 2];
    }
}

RL_INLINE void rl_sample_channels(float *y, const float *x, const rl_corners *at, rl_size point, rl_size channels) {
    for (rl_size c = 0; c < channels; c += RL_LANES) {
        rl_size lanes = rl_least(channels - c, RL_LANES);
        rl_vec sum = rl_splat(0);
        RL_UNROLL for (int i = 0; i < 4; i++) {
            rl_vec pixel = at->seen[i][point] ? rl_load_part(x + at->offsets[i][point] + c, lanes) : rl_splat(0);
            sum = rl_fma(pixel, rl_splat(at->weights[i][point]), sum);
        }
        rl_store_part(y + c, sum, lanes);
    }
}

/* Where pixels are adjacent, one load serves two corners. */
RL_INLINE rl_vec rl_sample_plane(const float *x, const rl_corners *at, int has_pairs) {
    rl_vec sum = rl_splat(0);
    for (int i = 0; i < 4 && has_pairs; i += 2) {
        rl_vec left, right;
        rl_gather_pairs(&left, &right, x, at->pairs + i / 2);
        sum = rl_fma(rl_zero_where(~at->seen[i], rl_select(at->is_moved, right, left)), at->weights[i], sum);
        sum = rl_fma(rl_zero_where(~at->seen[i + 1], rl_select(at->is_moved, left, right)), at->weights[i + 1], sum);
    }
    for (int i = 0; i < 4 && !has_pairs; i++)
        sum = rl_fma(rl_zero_where(~at->seen[i], rl_gather(x, at->offsets[i])), at->weights[i], sum);
    return sum;
}

RL_FUNCTION void rl_f32_grid_sample(const rl_f32_grid_sample_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(a->points > 0 && a->height > 0 && a->width > 0 && (!a->has_channels_last || a->channel_step == 1));
    rl_size blocks = rl_blocks(a->points, RL_SAMPLED_POINTS), channels = a->channels;
    const int has_pairs = !RL_COMPACT && a->pixel_step == 1 && a->width > 1;
    rl_corners corners[RL_SAMPLED_POINTS / RL_LANES];
    for (rl_size unit = begin; unit < end; unit++) {
        rl_size image = unit / blocks, first = unit % blocks * RL_SAMPLED_POINTS;
        rl_size points = rl_least(a->points - first, RL_SAMPLED_POINTS);
        const float *x = a->x + image * a->image_step, *grid = a->grid + (image * a->points + first) * 2;
        float *y = a->y + image * a->points * channels;
        for (rl_size i = 0; i < points; i += RL_LANES) {
            rl_fetch(grid + 2 * i, 8 * RL_SAMPLED_POINTS), rl_fetch(grid + 2 * i + RL_LANES, 8 * RL_SAMPLED_POINTS);
            rl_find_corners(corners + i / RL_LANES, a, grid + 2 * i, rl_least(points - i, RL_LANES));
        }
        for (size_t i = 0; i < (size_t)points && a->has_channels_last; i++)
            rl_sample_channels(y + (first + (rl_size)i) * channels, x, corners + i / RL_LANES, i % RL_LANES, channels);
        for (rl_size c = 0; c < channels && !a->has_channels_last; c++) {
            const rl_corners *own = corners;
            for (rl_size i = 0; i < points; i += RL_LANES, own++) {
                rl_vec sum = rl_sample_plane(x + c * a->channel_step, own, has_pairs);
                rl_fetch(y + c * a->points + first + i, 2 * RL_SAMPLED_POINTS);
                rl_store_part(y + c * a->points + first + i, sum, rl_least(points - i, RL_LANES));
            }
        }
    }
}
