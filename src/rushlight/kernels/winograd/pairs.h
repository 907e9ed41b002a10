/* Any dense convolution, by pairs of outputs that share their products: F(2, 3) along rows, and perhaps along columns.

   An axis has four planes of terms. A term is one pixel minus another, or plus in plane 1, and a weight. With m[p] the
   sum of plane p, a pair's outputs are m[0] + m[1] + m[2] and m[1] - m[2] + m[3]. Terms of two axes multiply, so a
   tile of up to 2x2 outputs has 16 planes, and each plane is one matrix product. pairs.py lists the terms.

   A unit of work is `column_block` columns of `tile_block` tiles. */
#include "kernels/common/planes.h"
#include "kernels/gemm/gemm.h"

#define RL_MOST_PAIRED_TILES 96
#define RL_NO_PIXEL 0x40000000

/* In pixels from the first tap of a tile's first output. The second may be RL_NO_PIXEL. */
typedef int32_t rl_term[2];

/* weights holds a packed [tap_z][term_y][term_x][channel][columns] matrix for each plane. y is dense, channels last.
   scratch holds one plane of inputs, [tile][input_step], and then all planes of products, [tile][column_block]. */
typedef struct {
    const float *x, *weights, *zeros; /* `channels` zeros, read in place of padding */
    const int32_t *terms;             /* those of y and then those of x, by plane */
    float *y, *scratch;
    rl_size channels, columns, tiles, tile_block, column_block, input_step;
    rl_size apart_y, apart_x; /* how far a pair's second output is from its first, or 0 if there is none */
    rl_size y_terms_0, y_terms_1, y_terms_2, y_terms_3, x_terms_0, x_terms_1, x_terms_2, x_terms_3;
    rl_window window;
    rl_planes planes;
    rl_epilogue epilogue;
} rl_f32_winograd_pairs_args;

/* Its first output, and its first tap. It is inner if none of its terms lies in the padding of a plane. */
typedef struct {
    rl_size at, y, x, corner, front, top, left, is_inner;
} rl_paired_tile;

RL_INLINE rl_size rl_term_count(const rl_f32_winograd_pairs_args *a, int place) {
    rl_size count;
    __builtin_memcpy(&count, (const char *)a + offsetof(rl_f32_winograd_pairs_args, y_terms_0) + place * sizeof count,
                     sizeof count);
    return count;
}

RL_INLINE rl_size rl_pair_count(rl_size outputs, rl_size apart) {
    return apart ? outputs / (2 * apart) * apart + rl_least(outputs % (2 * apart), apart) : outputs;
}

RL_INLINE rl_size rl_pair_start(rl_size pair, rl_size apart) { return apart ? pair + pair / apart * apart : pair; }

RL_INLINE rl_size rl_reach_of_terms(const rl_term *terms, rl_size count) {
    size_t reach = 0;
    for (rl_size i = 0; i < 2 * count; i++) {
        size_t pixel = (size_t)(rl_size)terms[i / 2][i % 2];
        if (pixel > reach && (pixel != RL_NO_PIXEL || i % 2 == 0)) reach = pixel;
    }
    return reach < RL_NO_PIXEL ? (rl_size)reach : RL_NO_PIXEL;
}

RL_INLINE void rl_place_tiles(rl_paired_tile *t, const rl_f32_winograd_pairs_args *a, rl_size first, rl_size count,
                              rl_size reach_y, rl_size reach_x) {
    const rl_window *w = &a->window;
    const rl_planes *p = &a->planes;
    rl_size across = rl_pair_count(w->out_width, a->apart_x), down = rl_pair_count(w->out_height, a->apart_y);
    for (rl_size row = first / across, pair = first % across; count; row++, pair = 0) {
        rl_size plane = row / down, y = rl_pair_start(row % down, a->apart_y), x = rl_pair_start(pair, a->apart_x);
        rl_size front = plane % p->out_planes * p->stride_z - p->pad_front, top = y * w->stride_y - w->pad_top;
        rl_size corner = plane / p->out_planes * w->image_step + front * p->plane_step + top * w->row_step;
        for (rl_size run = a->apart_x - pair % a->apart_x; pair < across && count; pair++, count--, t++, x++) {
            t->at = ((plane * w->out_height + y) * w->out_width + x) * a->columns, t->y = y, t->x = x;
            t->front = front, t->top = top, t->left = x * w->stride_x - w->pad_left;
            t->corner = corner + t->left * w->pixel_step;
            t->is_inner = top >= 0 && t->left >= 0 && reach_y < w->height - top && reach_x < w->width - t->left;
            if (!--run) run = a->apart_x, x += a->apart_x;
        }
    }
}

/* One term of every tile, made of `rows` rows of two pixels. It may write a vector's spare lanes past the channels. */
RL_INLINE void rl_spread_term(float *to, const rl_f32_winograd_pairs_args *a, const rl_paired_tile *t, rl_size tiles,
                              rl_size z, const rl_term down, const rl_term across, rl_vec sign_y, rl_vec sign_x,
                              int rows) {
    const rl_window *w = &a->window;
    const float *x = a->x, *zeros = a->zeros;
    rl_size channels = a->channels, step = a->input_step, planes = a->planes.planes, offsets[4];
    int has_second = across[1] != RL_NO_PIXEL;
    RL_UNROLL for (int i = 0; i < 2 * rows; i++) {
        size_t above = (size_t)(rl_size)down[i / 2] * (size_t)w->row_step + (size_t)(z * a->planes.plane_step);
        offsets[i] = (rl_size)(above + (size_t)(rl_size)across[i % 2] * (size_t)w->pixel_step);
    }
    for (; tiles; tiles--, t++, to += step) {
        const float *pixels[4];
        int is_seen = rl_inside(t->front + z, planes);
        if (t->is_inner && is_seen) {
            RL_UNROLL for (int i = 0; i < 2 * rows; i++)
                pixels[i] = i % 2 == 0 || has_second ? x + (t->corner + offsets[i]) : zeros;
        } else {
            RL_UNROLL for (int i = 0; i < 2 * rows; i++) {
                int inside = rl_inside(t->top + down[i / 2], w->height) & rl_inside(t->left + across[i % 2], w->width);
                inside &= is_seen & (i % 2 == 0 || has_second);
                pixels[i] = inside ? x + (t->corner + offsets[i]) : zeros;
            }
        }
        for (rl_size c = 0; c < channels; c += RL_LANES) {
            c = rl_least(c, channels - RL_LANES);
            rl_vec term = rl_fma(sign_x, rl_load(pixels[1] + c), rl_load(pixels[0] + c));
            if (rows == 2) term = rl_fma(sign_y, rl_fma(sign_x, rl_load(pixels[3] + c), rl_load(pixels[2] + c)), term);
            rl_store(to + c, term);
        }
    }
}

RL_FUNCTION void rl_spread_plane(const rl_f32_winograd_pairs_args *a, const rl_paired_tile *t, rl_size tiles,
                                 const rl_term *down, int plane_y, const rl_term *across, int plane_x) {
    rl_vec sign_y = rl_splat(plane_y == 1 ? 1 : -1), sign_x = rl_splat(plane_x == 1 ? 1 : -1);
    float *to = a->scratch;
    for (rl_size tap = 0; tap < a->planes.taps_z; tap++) {
        for (rl_size i = 0, z = tap * a->planes.dilation_z; i < rl_term_count(a, plane_y); i++) {
            for (rl_size j = 0; j < rl_term_count(a, 4 + plane_x); j++, to += a->channels) {
                int is_one_row = down[i][1] == RL_NO_PIXEL;
                if (is_one_row) rl_spread_term(to, a, t, tiles, z, down[i], across[j], sign_y, sign_x, 1);
                else rl_spread_term(to, a, t, tiles, z, down[i], across[j], sign_y, sign_x, 2);
            }
        }
    }
}

/* One row of a tile's outputs. `m` has its three rows of planes, of which the outer two are added with `sign`. */
RL_FUNCTION void rl_gather_pair(const rl_f32_winograd_pairs_args *a, const float *const *m, rl_size from, float sign,
                                rl_size at, rl_size column, rl_size columns, int outputs) {
    const rl_epilogue *e = &a->epilogue;
    rl_vec low = rl_splat(rl_real_value(e->low)), high = rl_splat(rl_real_value(e->high));
    rl_size apart = a->apart_x * a->columns;
    for (rl_size c = 0; c < columns; c += RL_LANES) {
        rl_size lanes = rl_least(columns - c, RL_LANES);
        rl_vec sums[4], bias = e->bias ? rl_load_part(e->bias + column + c, lanes) : rl_splat(0);
        RL_UNROLL for (int x = 0; x < 4; x++) {
            sums[x] = m[x] ? rl_load_part(m[x] + from + c, lanes) : rl_splat(0);
            if (m[4 + x]) sums[x] += rl_load_part(m[4 + x] + from + c, lanes);
            if (m[8 + x]) sums[x] = rl_fma(rl_splat(sign), rl_load_part(m[8 + x] + from + c, lanes), sums[x]);
        }
        rl_vec pair[2] = {sums[0] + sums[1] + sums[2] + bias, sums[1] - sums[2] + sums[3] + bias};
        RL_UNROLL for (int x = 0; x < 2; x++) {
            if (x >= outputs) continue;
            if (e->residual) pair[x] += rl_load_part(e->residual + at + x * apart + c, lanes);
            rl_store_part(a->y + at + x * apart + c, rl_clamp(pair[x], low, high), lanes);
        }
    }
    rl_activate(e, a->y + at, outputs, columns, apart);
}

RL_FUNCTION void rl_f32_winograd_pairs(const rl_f32_winograd_pairs_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(a->channels >= RL_LANES && a->apart_x > 0 && a->column_block % RL_PANEL == 0);
    RL_ASSERT(a->tile_block > 0 && a->tile_block <= RL_MOST_PAIRED_TILES && a->column_block > 0);
    const rl_window *w = &a->window;
    const rl_term *terms[9] = {(const rl_term *)a->terms};
    for (int place = 0; place < 8; place++) terms[place + 1] = terms[place] + rl_term_count(a, place);
    rl_size reach_y = rl_reach_of_terms(terms[0], terms[4] - terms[0]);
    rl_size reach_x = rl_reach_of_terms(terms[4], terms[8] - terms[4]);
    rl_size groups = rl_blocks(a->columns, a->column_block), width = rl_blocks(a->columns, RL_PANEL) * RL_PANEL;
    size_t mode = rl_flush_subnormals();
    rl_paired_tile tiles[RL_MOST_PAIRED_TILES];
    rl_gemm g;
    rl_plain_epilogue(&g.epilogue);
    g.x = a->scratch, g.x_step = a->input_step, g.y_step = a->column_block, g.x_batch = g.weights_batch = g.y_batch = 0;

    for (rl_size unit = begin; unit < end; unit++) {
        rl_size first = unit / groups * a->tile_block, column = unit % groups * a->column_block;
        g.rows = g.row_block = rl_least(a->tile_block, a->tiles - first);
        g.columns = rl_least(a->column_block, a->columns - column), g.y = a->scratch + a->tile_block * a->input_step;
        rl_place_tiles(tiles, a, first, g.rows, reach_y, reach_x);
        const float *weights = a->weights, *m[2][12]; /* by output row, as rl_gather_pair takes them */
        for (int plane = 0; plane < 16; plane++) {
            int y = plane / 4, x = plane % 4;
            g.depth = a->planes.taps_z * rl_term_count(a, y) * rl_term_count(a, 4 + x) * a->channels;
            if (y < 3) m[0][plane] = g.depth ? g.y : NULL;
            if (y > 0) m[1][plane % 12] = g.depth ? g.y : NULL;
            if (!g.depth) continue;
            rl_spread_plane(a, tiles, g.rows, terms[y], y, terms[4 + x], x);
            g.weights = weights + column * g.depth, weights += width * g.depth;
            rl_gemm_blocks(&g, NULL, NULL, 0, rl_blocks(g.columns, RL_COLUMN_BLOCK));
            g.y += a->tile_block * a->column_block;
        }
        for (rl_size i = 0; i < g.rows; i++) {
            const rl_paired_tile *t = tiles + i;
            int rows = 1 + (a->apart_y && t->y + a->apart_y < w->out_height);
            for (int row = 0; row < rows; row++) {
                rl_size at = t->at + row * a->apart_y * w->out_width * a->columns + column;
                rl_gather_pair(a, m[row], i * a->column_block, row ? -1 : 1, at, column, g.columns,
                               1 + (t->x + a->apart_x < w->out_width));
            }
        }
    }
    rl_swap_float_mode(&mode);
}
