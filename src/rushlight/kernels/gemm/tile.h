/* The register tile under matrix products, convolution and attention.

       c[rows][columns] = clamp(bias + addend + sum over taps of a[tap][rows][depth] * b[taps * depth][columns])

   Rows of a come through pointers, so a convolution needs no copy of its windows. b is packed in panels of RL_PANEL
   columns, each [taps * depth][RL_PANEL] and filled out with zeros. addend is laid out like c, and may be c. */
#include "kernels/common/taps.h"
#include "kernels/common/tile_shapes.h"

#ifndef RL_PANEL
#define RL_PANEL 16 /* Model files depend on it. */
#endif
#ifndef RL_UNROLLED
#define RL_UNROLLED 4
#endif
#define RL_STEPS_AHEAD 8 /* how early b is brought from the second-level cache to the first */

typedef struct {
    const void *a[RL_MOST_TAPS * RL_TILE_ROWS]; /* by tap, then row; those past the last row are valid too */
    const float *b, *bias, *addend;             /* bias and addend may be null */
    float *c;
    rl_size rows, columns, taps, depth, panel_step, c_step;
    float low, high;
    uintptr_t prefetch, prefetch_step; /* an address that is fetched, and moved on, at each step of depth */
} rl_strip;

RL_INLINE void rl_point_at_rows(rl_strip *s, const float *a, rl_size step) {
    RL_UNROLL for (int i = 0; i < RL_TILE_ROWS; i++) s->a[i] = a + rl_least(i, s->rows - 1) * step;
}

RL_INLINE void rl_tile_step(rl_vec sums[][RL_TILE_VECTORS], const void *const *a, rl_size k, const float **b,
                            int height, int width) {
    rl_vec row[RL_TILE_VECTORS];
    RL_UNROLL for (int j = 0; j < width; j++) row[j] = rl_load(b[j]), b[j] += RL_PANEL;
    RL_UNROLL for (int i = 0; i < height; i++) {
        rl_vec x = rl_splat(((const float *)a[i])[k]);
        RL_UNROLL for (int j = 0; j < width; j++) sums[i][j] = rl_fma(x, row[j], sums[i][j]);
    }
}

/* RL_UNROLLED steps of the full tile, for NEON, which multiplies by any lane of a register: one load serves a row. */
RL_INLINE void rl_tile_steps_by_lane(rl_vec sums[][RL_TILE_VECTORS], const void *const *a, rl_size k, const float **b) {
    rl_vec x[RL_TILE_ROWS];
    RL_UNROLL for (int i = 0; i < RL_TILE_ROWS; i++) x[i] = rl_load((const float *)a[i] + k);
    RL_UNROLL for (int step = 0; step < RL_UNROLLED; step++) {
        RL_UNROLL for (int j = 0; j < RL_TILE_VECTORS; j++) {
            rl_vec w = rl_load(b[j]);
            b[j] += RL_PANEL;
            RL_UNROLL for (int i = 0; i < RL_TILE_ROWS; i++)
                sums[i][j] = rl_fma(rl_splat(x[i][step % RL_LANES]), w, sums[i][j]);
        }
    }
}

/* A tile in few bytes, as only its sums are unrolled. It lies within one panel, and may reach into the zeros there. */
RL_INLINE void rl_small_tile_sums(const rl_strip *s, rl_size column, rl_vec to[][RL_TILE_VECTORS], int height,
                                  int width) {
    const float *first = s->b + (size_t)column / RL_PANEL * s->panel_step + (size_t)column % RL_PANEL;
#if defined(RL_HELIUM) /* A row of the tile is one of its vectors. */
    float32x4_t sums[RL_TILE_ROWS];
    RL_UNROLL for (int i = 0; i < height; i++) sums[i] = vdupq_n_f32(0);
    for (rl_size tap = 0; tap < s->taps; tap++) {
        const float *x[RL_TILE_ROWS];
        RL_UNROLL for (int i = 0; i < height; i++) x[i] = s->a[tap * RL_TILE_ROWS + i];
        for (rl_size left = s->depth; left > 0; left--, first += RL_PANEL) {
            RL_UNROLL for (int i = 0; i < height; i++) sums[i] = vfmaq_n_f32(sums[i], vldrwq_f32(first), *x[i]++);
        }
    }
    RL_UNROLL for (int i = 0; i < height; i++) __builtin_memcpy(to[i], sums + i, (size_t)width * sizeof(float));
#else
    rl_vec sums[RL_TILE_ROWS][RL_TILE_VECTORS];
    const float *b[RL_TILE_VECTORS];
    RL_UNROLL for (int j = 0; j < width; j++) {
        b[j] = first + j * RL_LANES;
        RL_UNROLL for (int i = 0; i < height; i++) sums[i][j] = rl_splat(0);
    }
    for (rl_size tap = 0; tap < s->taps; tap++) {
        for (rl_size k = 0; k < s->depth; k++) rl_tile_step(sums, s->a + tap * RL_TILE_ROWS, k, b, height, width);
    }
    RL_UNROLL for (int i = 0; i < height; i++) {
        RL_UNROLL for (int j = 0; j < width; j++) to[i][j] = sums[i][j];
    }
#endif
}

/* Every column from `column` on, by small tiles. */
RL_FUNCTION void rl_small_tiles(const rl_strip *s, rl_size column) {
    const int width = RL_COMPACT ? RL_TILE_VECTORS : 2;
    rl_vec sums[RL_TILE_ROWS][RL_TILE_VECTORS], low = rl_splat(s->low), high = rl_splat(s->high);
    while (column < s->columns) {
        if (RL_COMPACT && s->rows == 1) rl_small_tile_sums(s, column, sums, 1, width);
        else rl_small_tile_sums(s, column, sums, RL_TILE_ROWS, width);
        for (int j = 0; j < width && column < s->columns; j++, column += RL_LANES) {
            rl_size lanes = rl_least(s->columns - column, RL_LANES);
            rl_vec bias = s->bias ? rl_load_part(s->bias + column, lanes) : rl_splat(0);
            for (rl_size i = 0, at = column; i < s->rows; i++, at += s->c_step) {
                rl_vec sum = sums[i][j] + bias;
                if (s->addend) sum += rl_load_part(s->addend + at, lanes);
                rl_store_part(s->c + at, rl_clamp(sum, low, high), lanes);
            }
        }
    }
}

/* Spare rows were computed as copies of the last, and are dropped here. A tile has at least `fewest` real ones,
   which is 1 for all but the full tile. */
RL_INLINE void rl_finish_tile(const rl_strip *s, rl_size column, rl_vec sums[][RL_TILE_VECTORS], int fewest, int height,
                              int width, rl_size lanes) {
    rl_size rows = s->rows, step = s->c_step;
    const float *addend = s->addend;
    float *c = s->c + column;
    RL_UNROLL for (int i = 0; i < height; i++) {
        if (!addend || (i >= fewest && i >= rows)) continue;
        RL_UNROLL for (int j = 0; j < width; j++) {
            sums[i][j] += rl_load_part(addend + column + i * step + j * RL_LANES, j < width - 1 ? RL_LANES : lanes);
        }
    }
    /* A bound takes a multiplier's turn, so the full tile skips those that are infinite. */
    int is_full = fewest > 1;
    if (!is_full || s->low != -RL_INFINITY) {
        RL_UNROLL for (int i = 0; i < height; i++) {
            RL_UNROLL for (int j = 0; j < width; j++) sums[i][j] = rl_max(rl_splat(s->low), sums[i][j]);
        }
    }
    if (!is_full || s->high != RL_INFINITY) {
        RL_UNROLL for (int i = 0; i < height; i++) {
            RL_UNROLL for (int j = 0; j < width; j++) sums[i][j] = rl_min(rl_splat(s->high), sums[i][j]);
        }
    }
    RL_UNROLL for (int i = 0; i < height; i++) {
        if (i >= fewest && i >= rows) continue;
        RL_UNROLL for (int j = 0; j < width; j++) {
            rl_store_part(c + i * step + j * RL_LANES, sums[i][j], j < width - 1 ? RL_LANES : lanes);
        }
    }
}

/* Up to `height` rows by `width` vectors from `column` on, a multiple of them. The last has `lanes` columns. */
RL_INLINE void rl_tile(rl_strip *s, rl_size column, int fewest, int height, int width, rl_size lanes) {
    rl_vec sums[RL_TILE_ROWS][RL_TILE_VECTORS];
    const float *b[RL_TILE_VECTORS];
    const float *first = s->b + (size_t)column / RL_PANEL * s->panel_step + (size_t)column % RL_PANEL;
    RL_UNROLL for (int j = 0; j < width; j++) {
        b[j] = first + j * RL_LANES / RL_PANEL * s->panel_step + j * RL_LANES % RL_PANEL;
        rl_size own = j < width - 1 ? RL_LANES : lanes;
        rl_vec bias = s->bias ? rl_load_part(s->bias + column + j * RL_LANES, own) : rl_splat(0);
        RL_UNROLL for (int i = 0; i < height; i++) sums[i][j] = bias;
    }

    int is_unrolled = RL_UNROLLED > 1 && fewest > 1;
    rl_size depth = s->depth;
    uintptr_t prefetch = s->prefetch, prefetch_step = s->prefetch_step;
    for (rl_size tap = 0; tap < s->taps; tap++) {
        const void *const *a = s->a + tap * RL_TILE_ROWS;
        rl_size k = 0;
        /* The full tile does nearly all the work, so it alone is worth unrolling. */
        for (; is_unrolled && k + RL_UNROLLED <= depth; k += RL_UNROLLED) {
            RL_UNROLL for (int step = 0; step < RL_UNROLLED; step++) {
                if (step % 2 == 0) __builtin_prefetch((const void *)prefetch, 0, 2), prefetch += 2 * prefetch_step;
                if (RL_MULTIPLIES_BY_LANE) continue;
                RL_UNROLL for (int j = 0; j < width; j += RL_PANEL / RL_LANES)
                    rl_fetch(b[j], RL_STEPS_AHEAD * RL_PANEL);
                rl_tile_step(sums, a, k + step, b, height, width);
            }
            if (RL_MULTIPLIES_BY_LANE) rl_tile_steps_by_lane(sums, a, k, b);
        }
        for (; k < depth; k++, prefetch += prefetch_step) {
            __builtin_prefetch((const void *)prefetch, 0, 2);
            rl_tile_step(sums, a, k, b, height, width);
        }
    }
    s->prefetch = prefetch;
    rl_finish_tile(s, column, sums, fewest, height, width, lanes);
}

#define RL_TILE_COLUMNS (RL_TILE_VECTORS * RL_LANES)
#define RL_SHORT_ROWS (RL_TILE_ROWS - 2)

/* These two take every whole tile from `column` to `end`. */
RL_FUNCTION void rl_tiles_full(rl_strip *s, rl_size column, rl_size end) {
    for (; column < end; column += RL_TILE_COLUMNS)
        rl_tile(s, column, RL_TILE_ROWS - 1, RL_TILE_ROWS, RL_TILE_VECTORS, RL_LANES);
}

RL_FUNCTION void rl_tiles_short(rl_strip *s, rl_size column, rl_size end) {
    for (; column < end; column += RL_TILE_COLUMNS) rl_tile(s, column, 1, RL_SHORT_ROWS, RL_TILE_VECTORS, RL_LANES);
}

/* A few rows have too few sums for a tile to keep the multipliers busy, so they take more columns at once. */
#define RL_FLAT_VECTORS(height) (RL_LANES < 16 && (height) == 1 ? 8 : 4)

/* Of exactly `height` rows. It takes as many tiles as fit before `end`, and returns the column that it reached. */
RL_INLINE rl_size rl_flat_tiles(const rl_strip *s, rl_size end, int height) {
    const int width = RL_FLAT_VECTORS(height);
    rl_size column = 0;
    for (; column + width * RL_LANES <= end; column += width * RL_LANES) {
        rl_vec sums[3][RL_FLAT_VECTORS(1)], low = rl_splat(s->low), high = rl_splat(s->high);
        const float *b = s->b + (size_t)column / RL_PANEL * s->panel_step + (size_t)column % RL_PANEL;
        RL_UNROLL for (int j = 0; j < width; j++) {
            rl_vec bias = s->bias ? rl_load(s->bias + column + j * RL_LANES) : rl_splat(0);
            RL_UNROLL for (int i = 0; i < height; i++) sums[i][j] = bias;
        }
        for (rl_size tap = 0, panel_step = s->panel_step; tap < s->taps; tap++) {
            const void *const *a = s->a + tap * RL_TILE_ROWS;
            for (rl_size k = 0; k < s->depth; k++, b += RL_PANEL) {
                RL_UNROLL for (int j = 0; j < width; j++) {
                    const float *from = b + j * RL_LANES / RL_PANEL * panel_step + j * RL_LANES % RL_PANEL;
                    if (j * RL_LANES % RL_PANEL == 0) rl_fetch(from, 2 * RL_STEPS_AHEAD * RL_PANEL);
                    RL_UNROLL for (int i = 0; i < height; i++)
                        sums[i][j] = rl_fma(rl_splat(((const float *)a[i])[k]), rl_load(from), sums[i][j]);
                }
            }
        }
        RL_UNROLL for (int i = 0; i < height; i++) {
            RL_UNROLL for (int j = 0; j < width; j++) {
                rl_size at = i * s->c_step + column + j * RL_LANES;
                rl_store(s->c + at, rl_clamp(s->addend ? sums[i][j] + rl_load(s->addend + at) : sums[i][j], low, high));
            }
        }
    }
    return column;
}

RL_FUNCTION rl_size rl_tiles_one_row(const rl_strip *s, rl_size end) { return rl_flat_tiles(s, end, 1); }
RL_FUNCTION rl_size rl_tiles_two_rows(const rl_strip *s, rl_size end) { return rl_flat_tiles(s, end, 2); }
RL_FUNCTION rl_size rl_tiles_three_rows(const rl_strip *s, rl_size end) { return rl_flat_tiles(s, end, 3); }

RL_FUNCTION void rl_tile_narrow(rl_strip *s, rl_size column, rl_size lanes) {
    rl_tile(s, column, 1, RL_TILE_ROWS, 2, lanes);
}
RL_FUNCTION void rl_tile_column(rl_strip *s, rl_size column, rl_size lanes) {
    rl_tile(s, column, 1, RL_TILE_ROWS, 1, lanes);
}

/* How many of the rows that are `left` the next strip takes. Two short tiles beat a full one and a nearly empty one. */
RL_INLINE rl_size rl_strip_rows(rl_size left) {
    int takes_two_short = !RL_COMPACT && left > RL_TILE_ROWS && left <= 2 * RL_SHORT_ROWS;
    return takes_two_short ? RL_SHORT_ROWS : rl_least(left, RL_TILE_ROWS);
}

/* Up to RL_TILE_ROWS rows, and any number of columns. */
RL_INLINE void rl_multiply_strip(rl_strip *s) {
    rl_size column = 0, whole = s->columns - (rl_size)((size_t)s->columns % RL_TILE_COLUMNS);
    if (RL_LINKS(RL_ONE_ROW_TILE) && s->rows == 1) column = rl_tiles_one_row(s, whole);
    if (RL_LINKS(RL_TWO_ROW_TILE) && s->rows == 2) column = rl_tiles_two_rows(s, whole);
    if (RL_LINKS(RL_THREE_ROW_TILE) && s->rows == 3) column = rl_tiles_three_rows(s, whole);
    if (RL_LINKS(RL_FULL_TILE) && s->rows > RL_SHORT_ROWS && column < whole) {
        rl_tiles_full(s, column, whole), column = whole;
    } else if (RL_LINKS(RL_SHORT_TILE) && s->rows <= RL_SHORT_ROWS && column < whole) {
        rl_tiles_short(s, column, whole), column = whole;
    }
    if (!RL_HAS_MASKS) { /* Each move of part of a vector would be several branches, in every row. */
        if (column < s->columns) rl_small_tiles(s, column);
        return;
    }
    const int has_narrow = RL_LINKS(RL_TILE_VECTORS > 2 ? RL_NARROW_TILE : RL_PART_PANEL_TILE);
    for (; has_narrow && s->columns - column > RL_LANES; column += 2 * RL_LANES) {
        rl_tile_narrow(s, column, rl_least(s->columns - column - RL_LANES, RL_LANES));
    }
    for (; column < s->columns; column += RL_LANES) rl_tile_column(s, column, rl_least(s->columns - column, RL_LANES));
}
