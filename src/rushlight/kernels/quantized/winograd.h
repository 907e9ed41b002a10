/* 3x3 convolution by Winograd's F(2x2), in 16-bit integers: 16 products for 36, and exactly the same sums.

   That is quicker where the widest product is of 16-bit integers, the halves of a lane. A processor with a dot product
   multiplies directly. The weights are those of rl_int8_product, and are transformed as they are needed. */
#include "kernels/quantized/bands.h"

#define RL_INTEGER_TILES 6     /* of 2x2 outputs, which are multiplied together */
#define RL_DEEPEST_TILES 1024  /* channels of all planes. Four times a sum must fit 32 bits. */
#define RL_WIDENED_CHANNELS 32 /* Transformed inputs are padded to these, whatever the vector. */

/* scratch holds a block's transformed weights, and then the transformed inputs of some tiles. */
typedef struct {
    rl_int8_banded_layer banded;
    int16_t *scratch;
} rl_int8_winograd_args;

RL_INLINE rl_size rl_widened_depth(const rl_int8_banded_layer *a) {
    return rl_blocks(a->planes.taps_z * rl_blocks(a->layer.depth, 4) * 4, RL_WIDENED_CHANNELS) * RL_WIDENED_CHANNELS;
}

RL_INLINE rl_size rl_widened_columns(const rl_int8_layer *a) {
    return rl_least(rl_blocks(a->columns, RL_COLUMN_BLOCK / 2) * (RL_COLUMN_BLOCK / 2), RL_COLUMN_BLOCK);
}

#if defined(RL_MULTIPLIES_HALVES) && !defined(RL_DOT)
_Static_assert(RL_STRIP_ROWS == 2 * RL_INTEGER_TILES, "a strip holds one row of the tiles");
#define RL_HALVES (2 * RL_LANES)

RL_INLINE void rl_store_halves(int16_t *to, rl_halves x) { __builtin_memcpy(to, &x, sizeof x); }

/* To [pair of vectors of columns][place in a tile][pair of channels][2][RL_HALVES]. Each weight is doubled along both
   axes, which spares the transform its halves. */
RL_FUNCTION void rl_transform_weights(int16_t *to, const rl_int8_banded_layer *a, rl_size first) {
    const rl_size columns = rl_least(RL_COLUMN_BLOCK, a->layer.columns - first);
    const rl_size quads = rl_blocks(a->layer.depth, 4), pairs = 2 * quads * a->planes.taps_z;
    const rl_size tap_bytes = quads * RL_QUAD_BYTES, place_step = pairs * 2 * RL_HALVES;
    for (rl_size j = 0; j < rl_blocks(columns, RL_HALVES) * 2; j++) {
        rl_size column = first + rl_least(j * RL_LANES, (columns - 1) & -RL_LANES); /* A spare one repeats the last. */
        const int8_t *panel = a->layer.weights + column / RL_PANEL * 9 * a->planes.taps_z * tap_bytes;
        for (rl_size pair = 0; pair < pairs; pair++) {
            const int8_t *w = panel + pair / 2 / quads * 9 * tap_bytes + pair / 2 % quads * RL_QUAD_BYTES;
            rl_halves across[3][4];
            RL_UNROLL for (int y = 0; y < 3; y++) {
                rl_halves g[3];
                RL_UNROLL for (int x = 0; x < 3; x++) {
                    rl_words quad = (rl_words)rl_load_ints(w + (3 * y + x) * tap_bytes + column % RL_PANEL * 4);
                    quad >>= pair % 2 * 16;
                    g[x] = rl_even_weights((rl_ints)((quad & 0xff) | (quad & 0xff00) << 8));
                }
                across[y][0] = g[0] + g[0], across[y][1] = g[0] + g[2] + g[1];
                across[y][2] = g[0] + g[2] - g[1], across[y][3] = g[2] + g[2];
            }
            int16_t *u = to + j / 2 * 16 * place_step + (2 * pair + j % 2) * RL_HALVES;
            RL_UNROLL for (int x = 0; x < 4; x++, u += place_step) {
                rl_halves top = across[0][x], middle = across[1][x], bottom = across[2][x];
                rl_store_halves(u, top + top), rl_store_halves(u + 4 * place_step, top + bottom + middle);
                rl_store_halves(u + 8 * place_step, top + bottom - middle);
                rl_store_halves(u + 12 * place_step, bottom + bottom);
            }
        }
    }
}

RL_INLINE rl_halves rl_load_widened(const uint8_t *from) {
    uint8_t bytes __attribute__((vector_size(RL_HALVES)));
    __builtin_memcpy(&bytes, from, sizeof bytes);
    return __builtin_convertvector(bytes, rl_halves);
}

/* The 4x4 pixels from (top, left) on, to places that are `step` apart. A plane that is null is all padding. */
RL_FUNCTION void rl_transform_pixels(int16_t *to, rl_size step, const rl_int8_layer *a, const uint8_t *plane,
                                     rl_size top, rl_size left) {
    const rl_window *w = &a->window;
    const rl_size depth = rl_blocks(a->depth, 4) * 4;
    const uintptr_t corner = (uintptr_t)plane + (uintptr_t)(top * w->row_step + left * w->pixel_step);
    const uint8_t *pixels[16];
    int is_whole = plane && top >= 0 && left >= 0 && top + 3 < w->height && left + 3 < w->width;
    RL_UNROLL for (int i = 0; i < 16; i++)
        pixels[i] = (const uint8_t *)(corner + (uintptr_t)(i / 4 * w->row_step + i % 4 * w->pixel_step));
    for (int i = 0; i < 16 && !is_whole; i++) {
        if (!plane || !rl_inside(top + i / 4, w->height) || !rl_inside(left + i % 4, w->width)) pixels[i] = a->padding;
    }
    for (rl_size c = 0; c < depth; c += RL_HALVES) {
        c = rl_least(c, depth - RL_HALVES);
        rl_halves across[4][4];
        RL_UNROLL for (int y = 0; y < 4; y++) {
            rl_halves d[4];
            RL_UNROLL for (int x = 0; x < 4; x++) d[x] = rl_load_widened(pixels[4 * y + x] + c);
            across[y][0] = d[0] - d[2], across[y][1] = d[1] + d[2];
            across[y][2] = d[2] - d[1], across[y][3] = d[1] - d[3];
        }
        RL_UNROLL for (int x = 0; x < 4; x++) {
            int16_t *v = to + x * step + c;
            rl_store_halves(v, across[0][x] - across[2][x]), rl_store_halves(v + 4 * step, across[1][x] + across[2][x]);
            rl_store_halves(v + 8 * step, across[2][x] - across[1][x]);
            rl_store_halves(v + 12 * step, across[1][x] - across[3][x]);
        }
    }
}

typedef rl_words rl_tile_sums[RL_INTEGER_TILES][2];

/* Two vectors of columns, at each of the 16 places. The tiles' inputs are `step` apart. */
RL_FUNCTION void rl_multiply_places(rl_tile_sums *to, const int16_t *inputs, rl_size step, const int16_t *weights,
                                    rl_size pairs) {
    for (int place = 0; place < 16; place++, inputs += RL_INTEGER_TILES * step) {
        rl_ints sums[RL_INTEGER_TILES][2];
        RL_UNROLL for (int i = 0; i < RL_INTEGER_TILES; i++) sums[i][0] = sums[i][1] = (rl_ints){0};
        for (const int16_t *v = inputs; v < inputs + 2 * pairs; v += 2, weights += 2 * RL_HALVES) {
            rl_halves first = (rl_halves)rl_load_ints(weights), second = (rl_halves)rl_load_ints(weights + RL_HALVES);
            RL_UNROLL for (int i = 0; i < RL_INTEGER_TILES; i++) {
                rl_halves x = (rl_halves)rl_splat_quad((const uint8_t *)(v + i * step));
                sums[i][0] = rl_add_products(sums[i][0], x, first), sums[i][1] = rl_add_products(sums[i][1], x, second);
            }
        }
        RL_UNROLL for (int i = 0; i < RL_INTEGER_TILES; i++)
            to[place][i][0] = (rl_words)sums[i][0], to[place][i][1] = (rl_words)sums[i][1];
    }
}

/* One vector of columns, into a strip for each row of the tiles. */
RL_INLINE void rl_transform_sums(rl_int8_strip *strips, rl_size column, rl_tile_sums *m, rl_size j, rl_ints offsets) {
    for (int i = 0; i < RL_INTEGER_TILES; i++) {
        rl_words down[2][4];
        RL_UNROLL for (int x = 0; x < 4; x++) {
            down[0][x] = m[x][i][j] + m[4 + x][i][j] + m[8 + x][i][j];
            down[1][x] = m[4 + x][i][j] - m[8 + x][i][j] - m[12 + x][i][j];
        }
        RL_UNROLL for (int y = 0; y < 2; y++) {
            rl_words fourfold[2] = {down[y][0] + down[y][1] + down[y][2], down[y][1] - down[y][2] - down[y][3]};
            RL_UNROLL for (int x = 0; x < 2; x++) {
                rl_words sum = (rl_words)((rl_ints)fourfold[x] >> 2) + (rl_words)offsets;
                rl_store_ints(strips[y].sums[2 * i + x] + column, (rl_ints)sum);
            }
        }
    }
}

/* The strips hold `count` tiles from (top, left) on, which may lie in several rows of tiles. */
RL_INLINE int rl_finish_tiles(const rl_int8_layer *a, rl_int8_strip *strips, const rl_int8_band *b, rl_size top,
                              rl_size left, rl_size count) {
    const rl_size width = a->window.out_width;
    int status = RL_OK;
    for (rl_size run; count > 0; count -= run, top += 2, left = 0) {
        run = rl_least(count, (width - left + 1) / 2);
        for (rl_int8_strip *s = strips; s < strips + rl_least(b->bottom - top, 2); s++) {
            s->rows = rl_least(2 * run, width - left);
            s->row = (b->plane * a->window.out_height + top + (s - strips)) * width + left;
            s->at = s->row * a->y_step + b->column;
            status |= rl_finish_strip(a, s);
            for (rl_size row = 0; row < 2 * (count - run); row++) {
                for (rl_size j = 0; j < s->columns; j += RL_LANES)
                    rl_store_ints(s->sums[row] + j, rl_load_ints(s->sums[2 * run + row] + j));
            }
        }
    }
    return status;
}

RL_INLINE int rl_multiply_tiles(const rl_int8_banded_layer *a, const rl_int8_band *b, const int16_t *weights,
                                int16_t *inputs) {
    const rl_int8_layer *layer = &a->layer;
    const rl_window *w = &layer->window;
    const rl_size depth = rl_blocks(layer->depth, 4) * 4, pairs = depth * a->planes.taps_z / 2;
    const rl_size step = rl_widened_depth(a), columns = rl_least(RL_COLUMN_BLOCK, layer->columns - b->column);
    rl_int8_strip strips[2];
    rl_tile_sums sums[16];
    for (rl_int8_strip *s = strips; s < strips + 2; s++)
        s->columns = columns, s->parameters = b->column, s->inverse_scales = a->inverse_scales;
    int status = RL_OK;
    for (rl_size top = b->top, left = 0; top < b->bottom && !status;) {
        rl_size first_top = top, first_left = left, count = 0;
        for (int i = 0; i < RL_INTEGER_TILES; i++) { /* Spare tiles are padding. */
            for (rl_size tap = 0; tap < a->planes.taps_z; tap++) {
                const uint8_t *plane = top < b->bottom ? rl_plane_under(a, b->plane, tap) : NULL;
                rl_transform_pixels(inputs + i * step + tap * depth, RL_INTEGER_TILES * step, layer, plane,
                                    top - w->pad_top, left - w->pad_left);
            }
            if (top >= b->bottom) continue;
            count++, left += 2;
            if (left >= w->out_width) left = 0, top += 2;
        }
        for (rl_size column = 0; column < columns; column += RL_LANES) {
            rl_size j = column / RL_LANES % 2;
            if (!j) rl_multiply_places(sums, inputs, step, weights + column * 16 * 2 * pairs, pairs);
            rl_transform_sums(strips, column, sums, j, rl_load_ints(layer->offsets + b->column + column));
        }
        status = rl_finish_tiles(layer, strips, b, first_top, first_left, count);
    }
    return status;
}

RL_FUNCTION int rl_int8_winograd(const rl_int8_winograd_args *a, rl_size begin, rl_size end) {
    const rl_int8_layer *layer = &a->banded.layer;
    RL_ASSERT(layer->window.taps_y == 3 && layer->window.taps_x == 3);
    RL_ASSERT(rl_widened_depth(&a->banded) <= RL_DEEPEST_TILES);
    if (layer->depth < RL_HALVES) return rl_multiply_bands(&a->banded, begin, end);
    int16_t *inputs = a->scratch + 16 * rl_widened_depth(&a->banded) * rl_widened_columns(layer);
    int status = RL_OK;
    rl_size transformed = -1;
    for (rl_int8_band b; begin < end && !status; begin += b.units) {
        rl_find_band(&b, &a->banded, begin, end);
        if (transformed != b.column) rl_transform_weights(a->scratch, &a->banded, b.column);
        transformed = b.column;
        status = rl_multiply_tiles(&a->banded, &b, a->scratch, inputs);
    }
    return status;
}
#else
RL_FUNCTION int rl_int8_winograd(const rl_int8_winograd_args *a, rl_size begin, rl_size end) {
    return rl_multiply_bands(&a->banded, begin, end);
}
#endif
