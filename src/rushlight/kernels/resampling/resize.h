/* Resizes planes whose pixels are adjacent, by tables of where each row and column of y reads, and by what weights.
   The pixels under a vector of outputs are loaded whole, and then put in their lanes.

   A unit of work is RL_RESIZED_COLUMNS columns of `band` rows. y is dense, and the rows of all planes count. */
#include "kernels/common/lanes.h"

#define RL_RESIZED_COLUMNS 256 /* Model files count their work in these. */
#define RL_MOST_RESIZING_TAPS 4
#define RL_RESIZED_ROWS 8

/* The tables are [output][taps]. With one tap, there are no weights. A place outside the plane reads its edge. */
typedef struct {
    const float *x, *row_weights, *column_weights;
    const rl_loose_int64 *row_places, *column_places;
    float *y;
    rl_size taps, planes, height, width, out_height, out_width, plane_step, row_step, band;
} rl_f32_resize_args;

/* A vector of outputs. Its places count from `start`, and `span` pixels hold them all. */
typedef struct {
    rl_ints places[RL_MOST_RESIZING_TAPS];
    rl_vec weights[RL_MOST_RESIZING_TAPS];
    rl_size start, span, lanes;
} rl_resized_vector;

RL_INLINE rl_size rl_place_inside(int64_t place, rl_size size) {
    return place < 0 ? 0 : place < size ? (rl_size)place : size - 1;
}

RL_INLINE void rl_find_columns(rl_resized_vector *v, const rl_f32_resize_args *a, rl_size column) {
    rl_size first = a->width, last = 0;
    v->lanes = rl_least(a->out_width - column, RL_LANES);
    for (rl_size tap = 0; tap < a->taps; tap++) {
        for (int lane = 0; lane < RL_LANES; lane++) {
            rl_size at = (column + rl_least(lane, v->lanes - 1)) * a->taps + tap;
            rl_size place = rl_place_inside(a->column_places[at], a->width);
            first = rl_least(first, place), last = rl_most(last, place);
            v->places[tap][lane] = (int32_t)place, v->weights[tap][lane] = a->taps > 1 ? a->column_weights[at] : 1;
        }
    }
    if (last - first < RL_LANES) first = rl_most(rl_least(first, a->width - RL_LANES), 0); /* So a whole load fits. */
    for (rl_size tap = 0; tap < a->taps; tap++) v->places[tap] -= (int32_t)first;
    v->start = first, v->span = last + 1 - first;
}

/* The rows' weighted sum, at `count` pixels from `start` on. */
RL_INLINE rl_vec rl_blend_rows(const float *const *rows, const float *weights, rl_size start, rl_size count, int taps) {
    rl_vec sum = rl_load_part(rows[0] + start, count);
    if (taps > 1) sum *= weights[0];
    RL_UNROLL for (int i = 1; i < taps; i++)
        sum = rl_fma(rl_load_part(rows[i] + start, count), rl_splat(weights[i]), sum);
    return sum;
}

/* For outputs that lie too far apart to share their loads. */
RL_FUNCTION rl_vec rl_resize_sparsely(const rl_resized_vector *v, const float *const *rows, const float *weights,
                                      rl_size taps) {
    rl_vec sum = rl_splat(-0.0f);
    for (rl_size i = 0; i < taps; i++) {
        for (rl_size j = 0; j < taps; j++) {
            rl_vec pixels = rl_gather(rows[i] + v->start, v->places[j]);
            sum = rl_fma(pixels, v->weights[j] * (taps > 1 ? weights[i] : 1), sum);
        }
    }
    return sum;
}

/* The rows that an output row reads, and their weights. */
typedef struct {
    const float *rows[RL_MOST_RESIZING_TAPS];
    float weights[RL_MOST_RESIZING_TAPS];
} rl_resized_row;

/* One vector of outputs, in `count` rows. `loads` vectors hold the pixels under it. */
RL_INLINE void rl_resize_down(float *y, rl_size step, const rl_resized_vector *v, const rl_resized_row *r,
                              rl_size count, int taps, int loads) {
    rl_size start = v->start, span = v->span, lanes = v->lanes;
    for (; count; count--, r++, y += step) {
        rl_vec near = rl_blend_rows(r->rows, r->weights, start, rl_least(span, RL_LANES), taps), far = near;
        if (loads == 2) far = rl_blend_rows(r->rows, r->weights, start + RL_LANES, span - RL_LANES, taps);
        rl_vec sum = rl_look_up_lanes(near, far, v->places[0]);
        if (taps > 1) sum *= v->weights[0];
        RL_UNROLL for (int j = 1; j < taps; j++)
            sum = rl_fma(rl_look_up_lanes(near, far, v->places[j]), v->weights[j], sum);
        rl_store_part(y, sum, lanes);
    }
}

/* Nearest neighbours need no arithmetic, so what counts is that the stores go in order. */
RL_INLINE void rl_repeat_pixels(float *y, const rl_resized_vector *v, rl_size vectors, const float *row) {
    for (; vectors; vectors--, v++, y += RL_LANES) {
        rl_vec pixels = rl_load(row + v->start);
        rl_store(y, rl_look_up_lanes(pixels, pixels, v->places[0]));
    }
}

/* The rows from `at` to `last`, a few at a time, so that they share the work of finding each vector. */
RL_INLINE void rl_resize_rows(const rl_f32_resize_args *a, const rl_resized_vector *v, rl_size vectors, rl_size column,
                              rl_size at, rl_size last, int taps) {
    rl_size step = a->out_width, plane = at / a->out_height, row = at % a->out_height;
    rl_resized_row r[RL_RESIZED_ROWS];
    rl_size whole = 0; /* vectors that take one whole load and one whole store */
    int has_room = taps == 1 && a->width >= RL_LANES;
    while (has_room && whole < vectors && v[whole].lanes == RL_LANES && v[whole].span <= RL_LANES) whole++;
    for (rl_size count; (count = rl_least(last - at, RL_RESIZED_ROWS)) > 0; at += count) {
        for (rl_size i = 0; i < count; i++) {
            RL_UNROLL for (int j = 0; j < taps; j++) {
                rl_size place = rl_place_inside(a->row_places[row * taps + j], a->height);
                r[i].rows[j] = a->x + (plane * a->plane_step + place * a->row_step);
                if (taps > 1) r[i].weights[j] = a->row_weights[row * taps + j];
            }
            rl_repeat_pixels(a->y + (at + i) * step + column, v, whole, r[i].rows[0]);
            if (++row == a->out_height) row = 0, plane++;
        }
        for (rl_size j = whole; j < vectors; j++) {
            float *y = a->y + at * step + column + j * RL_LANES;
            if (v[j].span <= RL_LANES) rl_resize_down(y, step, v + j, r, count, taps, 1);
            else if (v[j].span <= 2 * RL_LANES) rl_resize_down(y, step, v + j, r, count, taps, 2);
            for (rl_size i = 0; i < count && v[j].span > 2 * RL_LANES; i++)
                rl_store_part(y + i * step, rl_resize_sparsely(v + j, r[i].rows, r[i].weights, taps), v[j].lanes);
        }
    }
}

RL_FUNCTION void rl_f32_resize(const rl_f32_resize_args *a, rl_size begin, rl_size end) {
    RL_ASSERT((a->taps == 1 || a->taps == 2 || a->taps == 4) && a->band > 0 && a->height > 0 && a->width > 0);
    rl_size rows = a->planes * a->out_height, bands = rl_blocks(rows, a->band);
    rl_resized_vector v[RL_RESIZED_COLUMNS / RL_LANES];
    for (rl_size taken; begin < end; begin += taken) {
        rl_size column = begin / bands * RL_RESIZED_COLUMNS, band = begin % bands;
        rl_size vectors = rl_blocks(rl_least(a->out_width - column, RL_RESIZED_COLUMNS), RL_LANES);
        for (rl_size i = 0; i < vectors; i++) rl_find_columns(v + i, a, column + i * RL_LANES);
        taken = rl_least(end - begin, bands - band);
        rl_size first = band * a->band, last = rl_least(rows, (band + taken) * a->band);
        if (a->taps == 1) rl_resize_rows(a, v, vectors, column, first, last, 1);
        else if (a->taps == 2) rl_resize_rows(a, v, vectors, column, first, last, 2);
        else rl_resize_rows(a, v, vectors, column, first, last, 4);
    }
}
