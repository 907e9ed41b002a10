/* Cuts boxes out of images, and pools bilinear samples of each into a grid of bins. Channels are adjacent in x and y.
   A unit of work is one row of bins. */

#define RL_MOST_SAMPLES 0x1000000 /* along one side of a bin. A box that needs more is taken to be empty. */

typedef struct {
    const float *x, *boxes; /* boxes: [box][4], dense */
    const rl_loose_int64 *owners; /* the image of each box */
    float *y;               /* [box][row][column][channel], dense */
    rl_size images, channels, height, width, image_step, row_step, pixel_step, rows, columns;
    rl_real scale;
    rl_size sampling_ratio, is_aligned, takes_largest;
} rl_f32_roi_align_args;

/* One side of a bin. Of its `samples`, those before `first` and from `end` on are outside the image. */
typedef struct {
    float start, length;
    rl_size samples, first, end;
} rl_bin_side;

/* The two pixels beside a sample, along one axis. */
typedef struct {
    rl_size offsets[2];
    float weights[2];
} rl_pixel_pair;

/* A count from 0 to `most`, whatever the float. */
RL_INLINE rl_size rl_count_within(float count, rl_size most) {
    return count > 0 ? count < (float)most ? (rl_size)count : most : 0;
}

/* Products have statements of their own here. Fused with a sum, they could move a sample over the image's edge. */
RL_FUNCTION void rl_find_side(rl_bin_side *s, const rl_f32_roi_align_args *a, const float *ends, rl_size bin,
                              rl_size bins, rl_size size) {
    float scale = rl_real_value(a->scale), shift = a->is_aligned ? 0.5f : 0;
    float low = ends[0] * scale, high = ends[2] * scale, whole = (high - shift) - (low - shift);
    s->length = (!a->is_aligned && whole < 1 ? 1 : whole) / (float)bins;
    float before = (float)bin * s->length;
    s->start = (low - shift) + before, s->first = 0, s->end = s->samples = a->sampling_ratio;
    if (a->sampling_ratio > 0) return;
    float span = s->length <= RL_MOST_SAMPLES ? s->length : 0;
    rl_size whole_pixels = rl_count_within(span, RL_MOST_SAMPLES);
    s->end = s->samples = whole_pixels + ((float)whole_pixels < span);
    if (s->samples < 2) return;
    /* A box may be far larger than the image. The margin is for rounding, as samples are over half a pixel apart. */
    float per_pixel = (float)s->samples / s->length;
    s->first = rl_count_within((-1 - s->start) * per_pixel - 8, s->samples);
    s->end = rl_count_within(((float)size - s->start) * per_pixel + 8, s->samples);
}

/* Returns 0 for a sample that is more than a pixel outside the image, or NaN. A nearer one moves onto the border. */
RL_INLINE int rl_find_pixels(rl_pixel_pair *p, const rl_bin_side *s, rl_size sample, rl_size size, rl_size step) {
    float place = s->start + ((float)sample + 0.5f) * s->length / (float)s->samples;
    if (!(place >= -1 && place <= (float)size && size)) return 0;
    rl_size low = rl_count_within(place, size - 1), high = rl_least(low + 1, size - 1);
    p->offsets[0] = low * step, p->offsets[1] = high * step;
    p->weights[1] = place > 0 && low < high ? place - (float)low : 0, p->weights[0] = 1 - p->weights[1];
    return 1;
}

RL_INLINE void rl_pool_lanes(float *y, const float *x, rl_size lanes, const rl_size *offsets, const rl_vec *weights,
                             int takes_largest) {
    rl_vec pooled = rl_load_part(y, lanes);
    RL_UNROLL for (int i = 0; i < 4; i++) {
        rl_vec pixel = rl_load_part(x + offsets[i], lanes);
        pooled = takes_largest ? rl_maximum(pixel * weights[i], pooled) : rl_fma(pixel, weights[i], pooled);
    }
    rl_store_part(y, pooled, lanes);
}

RL_INLINE void rl_fill_bin(float *y, rl_size channels, float value) {
    for (rl_size c = 0; c < channels; c += RL_LANES)
        rl_store_part(y + c, rl_splat(value), rl_least(channels - c, RL_LANES));
}

/* A sample outside the image counts as 0. */
RL_INLINE void rl_pool_bin(const rl_f32_roi_align_args *a, float *y, const float *x, const rl_bin_side *down,
                           const rl_bin_side *across) {
    const rl_size channels = a->channels, takes_largest = a->takes_largest;
    rl_pixel_pair rows, columns;
    int is_inside = takes_largest && down->samples && across->samples;
    for (int last = 0; last < 2 && is_inside; last++) {
        is_inside = rl_find_pixels(&rows, down, last * (down->samples - 1), a->height, 0) &&
                    rl_find_pixels(&columns, across, last * (across->samples - 1), a->width, 0);
    }
    rl_fill_bin(y, channels, is_inside ? -RL_INFINITY : 0);
    for (rl_size i = down->first; i < down->end; i++) {
        if (!rl_find_pixels(&rows, down, i, a->height, a->row_step)) continue;
        for (rl_size j = across->first; j < across->end; j++) {
            if (!rl_find_pixels(&columns, across, j, a->width, a->pixel_step)) continue;
            float share = takes_largest ? 1 : 1 / ((float)down->samples * (float)across->samples);
            rl_size offsets[4], c = 0;
            rl_vec weights[4];
            RL_UNROLL for (int k = 0; k < 4; k++) {
                offsets[k] = rows.offsets[k / 2] + columns.offsets[k % 2];
                weights[k] = rl_splat(rows.weights[k / 2] * columns.weights[k % 2] * share);
            }
            for (; c + RL_LANES <= channels; c += RL_LANES)
                rl_pool_lanes(y + c, x + c, RL_LANES, offsets, weights, takes_largest != 0);
            if (c < channels) rl_pool_lanes(y + c, x + c, channels - c, offsets, weights, takes_largest != 0);
        }
    }
}

RL_FUNCTION int rl_f32_roi_align(const rl_f32_roi_align_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(a->rows > 0 && a->columns > 0 && a->height >= 0 && a->width >= 0 && a->sampling_ratio >= 0);
    for (rl_size unit = begin; unit < end; unit++) {
        const float *box = a->boxes + unit / a->rows * 4;
        int64_t owner = a->owners[unit / a->rows];
        if ((uint64_t)owner >= (uint64_t)a->images) return RL_BAD_INDEX;
        rl_bin_side down, across;
        rl_find_side(&down, a, box + 1, unit % a->rows, a->rows, a->height);
        for (rl_size column = 0; column < a->columns; column++) {
            rl_find_side(&across, a, box, column, a->columns, a->width);
            float *y = a->y + (unit * a->columns + column) * a->channels;
            rl_pool_bin(a, y, a->x + (rl_size)owner * a->image_step, &down, &across);
        }
    }
    return RL_OK;
}
