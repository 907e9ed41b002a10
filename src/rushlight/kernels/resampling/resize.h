/* Resizes planes whose pixels are adjacent, by tables of where each row and column of y reads, and by what weights.
   The pixels under a vector of outputs are loaded whole, and then put in their lanes.

   A unit of work is RL_RESIZED_COLUMNS columns of `band` rows. y is dense, and the rows of all planes count.
   For nearest neighbours, units are up to RL_REPEATED_COLUMNS wide, and lower by the same factor. */
#include "kernels/common/lanes.h"
#include "kernels/resampling/places.h"

#define RL_RESIZED_COLUMNS 256 /* Model files count their work in these. */
#define RL_REPEATED_COLUMNS 1024
#define RL_MOST_RESIZING_TAPS 4
#define RL_RESIZED_ROWS 8

/* The tables are [output][taps]. With one tap, there are no weights. */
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

RL_FUNCTION void rl_find_columns(rl_resized_vector *v, const rl_f32_resize_args *a, rl_size column) {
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
        rl_vec sum = near;
        RL_UNROLL for (int j = 0; j < taps; j++) {
            rl_vec pixels = loads == 2 ? rl_look_up_lanes(near, far, v->places[j]) : rl_permute(near, v->places[j]);
            sum = taps == 1 ? pixels : j ? rl_fma(pixels, v->weights[j], sum) : pixels * v->weights[0];
        }
        rl_store_part(y, sum, lanes);
    }
}

/* The rows from `at` to `last`, a few at a time, so that they share the work of finding each vector. */
RL_INLINE void rl_resize_rows(const rl_f32_resize_args *a, const rl_resized_vector *v, rl_size vectors, rl_size column,
                              rl_size at, rl_size last, int taps) {
    rl_size step = a->out_width, plane = at / a->out_height, row = at % a->out_height;
    rl_resized_row r[RL_RESIZED_ROWS];
    for (rl_size count; (count = rl_least(last - at, RL_RESIZED_ROWS)) > 0; at += count) {
        for (rl_size i = 0; i < count; i++) {
            RL_UNROLL for (int j = 0; j < taps; j++) {
                rl_size place = rl_place_inside(a->row_places[row * taps + j], a->height);
                r[i].rows[j] = a->x + (plane * a->plane_step + place * a->row_step);
                if (taps > 1) r[i].weights[j] = a->row_weights[row * taps + j];
            }
            if (++row == a->out_height) row = 0, plane++;
        }
        for (rl_size j = 0; j < vectors; j++) {
            float *y = a->y + at * step + column + j * RL_LANES;
            if (v[j].span <= RL_LANES) rl_resize_down(y, step, v + j, r, count, taps, 1);
            else if (v[j].span <= 2 * RL_LANES) rl_resize_down(y, step, v + j, r, count, taps, 2);
            for (rl_size i = 0; i < count && v[j].span > 2 * RL_LANES; i++)
                rl_store_part(y + i * step, rl_resize_sparsely(v + j, r[i].rows, r[i].weights, taps), v[j].lanes);
        }
    }
}

/* A part of y: the columns from `left` to `right`, in the rows from `first` to `last`. */
typedef struct {
    rl_size left, right, first, last;
} rl_resized_part;

RL_FUNCTION void rl_resize_part(const rl_f32_resize_args *a, const rl_resized_part *p) {
    rl_resized_vector v[RL_RESIZED_COLUMNS / RL_LANES];
    for (rl_size column = p->left; column < p->right; column += RL_RESIZED_COLUMNS) {
        rl_size vectors = rl_blocks(rl_least(p->right - column, RL_RESIZED_COLUMNS), RL_LANES);
        for (rl_size i = 0; i < vectors; i++) rl_find_columns(v + i, a, column + i * RL_LANES);
        if (a->taps == 1) rl_resize_rows(a, v, vectors, column, p->first, p->last, 1);
        else if (a->taps == 2) rl_resize_rows(a, v, vectors, column, p->first, p->last, 2);
        else rl_resize_rows(a, v, vectors, column, p->first, p->last, 4);
    }
}

/* Enlarging by nearest neighbours is bound by its stores, so these go in order, and two like rows go together.
   Returns 0, with nothing done, unless one load and one store serve each vector. */
RL_FUNCTION int rl_repeat_pixels(const rl_f32_resize_args *a, const rl_resized_part *p) {
    rl_ints places[RL_REPEATED_COLUMNS / RL_LANES];
    rl_size starts[RL_REPEATED_COLUMNS / RL_LANES];
    const rl_size count = p->right - p->left, last = rl_blocks(count, RL_LANES) - 1, step = a->out_width;
    if (count < RL_LANES || a->width < RL_LANES) return 0;
    for (rl_size i = 0; i <= last; i++) {
        rl_resized_vector v;
        rl_find_columns(&v, a, rl_least(p->left + i * RL_LANES, p->right - RL_LANES));
        if (v.span > RL_LANES) return 0;
        places[i] = v.places[0], starts[i] = v.start;
    }
    const rl_loose_int64 *sources = a->row_places;
    const rl_size height = a->height, row_step = a->row_step, ahead = 4 * step;
    float *y = a->y + (p->first * step + p->left);
    for (rl_size plane = p->first / a->out_height; plane * a->out_height < p->last; plane++) {
        const float *image = a->x + plane * a->plane_step;
        rl_size top = plane * a->out_height, end = rl_least(p->last - top, a->out_height);
        for (rl_size row = rl_most(p->first - top, 0); row < end; row++, y += step) {
            const float *x = image + rl_place_inside(sources[row], height) * row_step;
            float *first = y;
            if (row + 1 < end && sources[row + 1] == sources[row]) row++, y += step;
            for (rl_size i = 0; i <= last; i++) {
                rl_vec pixels = rl_permute(rl_load(x + starts[i]), places[i]);
                rl_size at = rl_least(i * RL_LANES, count - RL_LANES);
                rl_store(first + at, pixels), rl_store(y + at, pixels);
                /* Two later rows are asked for as one stream, which memory serves sooner than two. */
                RL_UNROLL for (int line = 0; line < 2 * RL_LANES; line += 16) rl_fetch(y, ahead + 2 * at + line);
            }
        }
    }
    return 1;
}

RL_FUNCTION void rl_f32_resize(const rl_f32_resize_args *a, rl_size begin, rl_size end) {
    RL_ASSERT((a->taps == 1 || a->taps == 2 || a->taps == 4) && a->band > 0 && a->height > 0 && a->width > 0);
    const rl_size rows = a->planes * a->out_height, bands = rl_blocks(rows, a->band);
    const rl_size joined = a->taps == 1 ? RL_REPEATED_COLUMNS / RL_RESIZED_COLUMNS : 1;
    for (rl_size taken; begin < end; begin += taken) {
        rl_resized_part p;
        p.left = begin / bands / joined * joined * RL_RESIZED_COLUMNS;
        p.right = p.left + rl_least(a->out_width - p.left, joined * RL_RESIZED_COLUMNS);
        rl_size shares = rl_blocks(p.right - p.left, RL_RESIZED_COLUMNS), height = rl_blocks(a->band, shares);
        rl_size unit = begin - p.left / RL_RESIZED_COLUMNS * bands;
        taken = rl_least(end - begin, shares * bands - unit);
        p.first = unit * height, p.last = rl_least(rows, (unit + taken) * height);
        if (p.first < 0 || p.first >= p.last) continue;
        if (a->taps > 1 || !rl_repeat_pixels(a, &p)) rl_resize_part(a, &p);
    }
}
