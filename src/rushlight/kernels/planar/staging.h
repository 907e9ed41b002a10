/* Inputs for a convolution whose vectors run along the rows of an image, with each channel in a plane of its own.

   A unit of work is `segment` pixels of `band` output rows, in one plane of one group. Its inputs are staged first:
   copied with their padding, and with every `stride_x`-th pixel side by side. Then each tap of a vector of outputs is
   one load, at an offset that is the same for all of them. A 1x1 window with few outputs reads x itself instead. */
#include "kernels/common/lanes.h"
#include "kernels/common/planes.h"
#include "kernels/common/tile_shapes.h"

#define RL_PLANAR_VECTORS 6 /* of pixels, in a block */
#define RL_PLANAR_LINE 16   /* Staged rows are multiples of this, whatever the vector. */
#define RL_CHANNELS_AHEAD 8 /* A row's first pixels are asked for early, as the processor cannot guess them. */
#define RL_UNSTAGED_COLUMNS 18 /* More read each pixel often enough to repay its copy. */

/* The pixels of a row of x are adjacent, and y is dense. scratch holds the offsets, and then the staged rows. */
typedef struct {
    const float *x;
    float *y, *scratch;
    rl_size groups, channels, columns, channel_step, band, segment;
    rl_window window;
    rl_planes planes;
} rl_planar;

/* Staged rows are [channel][tap_z][row][phase][pitch]. */
typedef struct {
    rl_size depth, phases, pitch, rows, is_skipped;
    rl_size together; /* A unit is staged for a multiple of so many output rows, which is a power of two. */
    int32_t *offsets; /* by channel and tap */
    float *staged;
} rl_stage;

/* A unit, and how far it has got. `at` is where its first output is, in the first column of its group. */
typedef struct {
    const float *from;
    rl_size row_step, group, height, width, at, y, x;
} rl_planar_unit;

/* The vectors of a block: where each starts among the inputs, and in y. */
typedef struct {
    const float *from[RL_PLANAR_VECTORS];
    rl_size count, at[RL_PLANAR_VECTORS];
} rl_planar_block;

RL_INLINE rl_size rl_planar_lines(rl_size floats) { return (floats + RL_PLANAR_LINE - 1) & -RL_PLANAR_LINE; }

RL_INLINE void rl_measure_stage(rl_stage *s, const rl_planar *a) {
    const rl_window *w = &a->window;
    rl_size reach = (w->taps_x - 1) * w->dilation_x;
    s->depth = a->channels * a->planes.taps_z * w->taps_y * w->taps_x;
    s->phases = rl_least(w->stride_x, reach + 1);
    s->pitch = rl_planar_lines(rl_least(a->segment, w->out_width) + reach / w->stride_x);
    s->rows = (a->band - 1) * w->stride_y + (w->taps_y - 1) * w->dilation_y + 1;
}

/* Whether every vector that a tile loads lies in x as it is, at an offset that fits 32 bits. */
RL_INLINE int rl_skips_stage(const rl_stage *s, const rl_planar *a) {
    const rl_window *w = &a->window;
    int is_pointwise = s->depth == a->channels && w->stride_x == 1 && w->stride_y == 1 && a->planes.out_planes == 1;
    int is_inside = !(w->pad_top | w->pad_left | a->planes.pad_front) && a->planes.planes > 0 &&
                    w->out_height <= w->height && w->out_width <= w->width;
    int is_near = (size_t)a->channel_step < (size_t)(INT32_MAX / rl_most(s->depth, 1));
    return RL_LINKS(RL_UNSTAGED_TILE) && is_pointwise && is_inside && is_near && a->columns <= RL_UNSTAGED_COLUMNS &&
           rl_least(a->segment, w->out_width) >= 2 * RL_LANES;
}

RL_FUNCTION void rl_start_stage(rl_stage *s, const rl_planar *a, rl_size together) {
    RL_ASSERT(rl_slides(&a->window) && a->band > 0 && a->segment > 0 && a->groups > 0 && a->channels > 0);
    const rl_window *w = &a->window;
    rl_measure_stage(s, a);
    s->together = together, s->offsets = (int32_t *)a->scratch, s->staged = a->scratch + rl_planar_lines(s->depth);
    rl_size row = s->phases * s->pitch, k = 0, taps = w->taps_y * w->taps_x;
    for (rl_size y = 0; y < w->taps_y; y++) {
        for (rl_size x = 0; x < w->taps_x; x++) {
            rl_size across = x * w->dilation_x, phase = across % w->stride_x;
            s->offsets[k++] = (int32_t)(y * w->dilation_y * row + phase * s->pitch + across / w->stride_x);
        }
    }
    s->is_skipped = rl_skips_stage(s, a);
    for (rl_size plane = s->is_skipped ? a->channel_step : s->rows * row; k < s->depth; k++)
        s->offsets[k] = s->offsets[k - taps] + (int32_t)plane;
}

/* The last vector steps back, so that every move is whole and reads nothing beyond the last pixel. */
RL_INLINE void rl_copy_pixels(float *to, const float *from, rl_size stride, rl_size count) {
    rl_size last = count - RL_LANES;
    int takes_even = (RL_LANES < 8 || RL_LINKS(RL_ONE_PHASE_TILE)) && stride == 2;
    int takes_all = RL_LINKS(RL_UNSTRIDED_TILE) && stride == 1;
    if (takes_all && last >= 0) {
        for (rl_size i = 0; i < last; i += RL_LANES) rl_store(to + i, rl_load(from + i));
        rl_store(to + last, rl_load(from + last));
    } else if (takes_all) {
        rl_store_part(to, rl_load_part(from, count), count);
    } else if (takes_even && last >= 0) {
        for (rl_size i = 0; i < count; i += RL_LANES) {
            i = rl_least(i, last);
            rl_store(to + i, rl_even_lanes(rl_load(from + 2 * i), rl_load(from + 2 * i + RL_LANES - 1)));
        }
    } else if (takes_even && count > 0) {
        rl_size span = 2 * count - 1;
        rl_vec first = rl_load_part(from, rl_least(span, RL_LANES)), second = first;
        if (span > RL_LANES) second = rl_load_part(from + RL_LANES - 1, span - RL_LANES + 1);
        rl_store_part(to, rl_even_lanes(first, second), count);
    } else {
        for (rl_size i = 0; i < count; i++) to[i] = from[i * stride];
    }
}

/* Stages `rows` rows, of which those from `first` to `end` are in the image, with the pixels from `left` to `right`. */
RL_INLINE void rl_stage_rows(float *to, rl_size to_step, rl_size pitch, const float *from, const rl_window *w,
                             rl_size rows, rl_size first, rl_size end, rl_size left, rl_size right) {
    rl_size from_step = w->row_step, stride = w->stride_x;
    const rl_vec padding = rl_splat(0);
    for (rl_size row = 0; row < rows; row++, to += to_step) {
        int is_inside = first <= row && row < end;
        for (rl_size i = 0; i < left && is_inside; i += RL_LANES) rl_store(to + i, padding);
        for (rl_size i = is_inside ? right & -RL_LANES : 0; i < pitch; i += RL_LANES) rl_store(to + i, padding);
        if (is_inside) rl_copy_pixels(to + left, from + (row - first) * from_step, stride, right - left);
    }
}

/* The same for both phases of a stride of 2, from the pixel `start` on. `from` is the start of a row.
   It goes down one vector at a time, so that the rows share the work of finding their edges. */
RL_INLINE void rl_stage_both_phases(float *to, rl_size pitch, const float *from, const rl_window *w, rl_size rows,
                                    rl_size first, rl_size end, rl_size start) {
    const rl_size count = rl_least(w->width, 2 * RL_LANES), step = w->row_step;
    for (rl_size i = 0; i < pitch; i += RL_LANES, start += 2 * RL_LANES) {
        rl_size at = rl_most(rl_least(start, w->width - count), 0);
        rl_ints even = 2 * rl_lane_numbers() + (int32_t)(start - at), odd = even + 1;
        rl_ints sees_even = (even >= 0) & (even < (int32_t)count), sees_odd = (odd >= 0) & (odd < (int32_t)count);
        even &= sees_even, odd &= sees_odd;
        float *y = to + i;
        for (rl_size row = 0; row < rows; row++, y += 2 * pitch) {
            rl_vec near = rl_splat(0), far = near;
            if (first <= row && row < end) {
                const float *x = from + (row - first) * step + at;
                near = rl_load_part(x, rl_least(count, RL_LANES));
                if (count > RL_LANES) far = rl_load_part(x + RL_LANES, count - RL_LANES);
                rl_fetch(x, 3 * RL_PLANAR_LINE), rl_fetch(x, 4 * RL_PLANAR_LINE);
            }
            rl_store(y, (rl_vec)(sees_even & (rl_ints)rl_look_up_lanes(near, far, even)));
            rl_store(y + pitch, (rl_vec)(sees_odd & (rl_ints)rl_look_up_lanes(near, far, odd)));
        }
    }
}

RL_FUNCTION void rl_stage_unit(rl_planar_unit *u, const rl_stage *s, const rl_planar *a, rl_size unit) {
    const rl_window *w = &a->window;
    const rl_planes *p = &a->planes;
    rl_size segments = rl_blocks(w->out_width, a->segment), bands = rl_blocks(w->out_height, a->band);
    rl_size x = unit % segments * a->segment, y = unit / segments % bands * a->band;
    rl_size plane = unit / segments / bands % p->out_planes, volume = unit / segments / bands / p->out_planes;
    rl_size stop = rl_least(x + a->segment, w->out_width), last = w->out_width - RL_LANES;
    int is_skipped = RL_LINKS(RL_UNSTAGED_TILE) && s->is_skipped;
    if (is_skipped) { /* The last segment takes what it lacks of a whole vector from the one before. */
        x = rl_least(x, last);
        if (stop < w->out_width) stop = rl_least(stop, last);
    }
    u->group = volume % a->groups, u->height = rl_least(a->band, w->out_height - y), u->width = stop - x;
    u->at = ((volume * a->columns * p->out_planes + plane) * w->out_height + y) * w->out_width + x;

    rl_size top = y * w->stride_y - w->pad_top, rows = s->rows - ((a->band - u->height) & -s->together) * w->stride_y;
    rl_size first = rl_most(-top, 0), end = w->height - top, row_floats = s->phases * s->pitch;
    rl_size corner = volume / a->groups * w->image_step + u->group * a->channels * a->channel_step;
    u->from = is_skipped ? a->x + (corner + y * w->row_step + x) : s->staged;
    u->row_step = is_skipped ? w->row_step : w->stride_y * row_floats;
    int takes_both = RL_LINKS(RL_BOTH_PHASES_TILE) && RL_LANES >= 8 && w->stride_x == 2 && s->phases == 2;
    for (rl_size phase = 0; phase < s->phases - takes_both && !is_skipped; phase++) {
        rl_size start = x * w->stride_x - w->pad_left + phase, left = rl_blocks(rl_most(-start, 0), w->stride_x);
        rl_size right = rl_least(rl_blocks(rl_most(w->width - start, 0), w->stride_x), s->pitch);
        if (takes_both) left = 0, right = w->width > 0;
        rl_size at = corner + (top + first) * w->row_step + (takes_both ? 0 : start + left * w->stride_x);
        float *to = s->staged + phase * s->pitch;
        for (rl_size channel = 0; channel < a->channels; channel++, at += a->channel_step) {
            for (rl_size tap = 0; tap < p->taps_z; tap++, to += s->rows * row_floats) {
                rl_size z = plane * p->stride_z - p->pad_front + tap * p->dilation_z;
                int is_seen = rl_inside(z, p->planes) && left < right && first < rl_least(end, rows);
                const float *from = is_seen ? a->x + (at + z * p->plane_step) : NULL;
                for (rl_size i = 0; i < right - left + RL_PLANAR_LINE - 1 && is_seen; i += RL_PLANAR_LINE)
                    rl_fetch(from, RL_CHANNELS_AHEAD * a->channel_step + i);
                if (takes_both) rl_stage_both_phases(to, s->pitch, from, w, rows, first, is_seen ? end : 0, start);
                else rl_stage_rows(to, row_floats, s->pitch, from, w, rows, first, is_seen ? end : 0, left, right);
                int has_gap = rows < s->rows || channel + 1 == a->channels; /* which a last vector reaches into */
                if (!phase && has_gap) rl_store(to + rows * row_floats, rl_splat(0));
            }
        }
    }
}

/* Returns how many vectors the unit had left for the block. Spare ones repeat the last.
   The last vector of a row steps back, so all are whole unless the unit is narrower than one. */
RL_INLINE rl_size rl_next_block(rl_planar_block *b, rl_planar_unit *u, const rl_window *w) {
    const float *from = u->from;
    rl_size count = 0, y = u->y, x = u->x, last = rl_most(u->width - RL_LANES, 0);
    for (int i = 0; i < RL_PLANAR_VECTORS; i++) {
        if (y < u->height) {
            x = rl_least(x, last), from = u->from + y * u->row_step + x;
            b->at[count++] = u->at + y * w->out_width + x;
            if ((x += RL_LANES) >= u->width) x = 0, y++;
        }
        b->from[i] = from;
    }
    u->y = y, u->x = x;
    return b->count = count;
}
