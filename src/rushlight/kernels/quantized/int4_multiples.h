/* Linear layers whose weights of four bits stand for int8 ones: each is (q - 8) * the multiplier of its group.
   So they have the scales and offsets of rl_int8_dynamic_product, and its way of finishing the sums.

   A panel of weights is [depth / 8][RL_PANEL] words, as in int4_product.h, and one of multipliers is
   [depth / group][RL_PANEL]. A unit of work is RL_COLUMN_BLOCK columns of `row_block` rows. The rows count first. */
#include "kernels/quantized/dynamic_product.h"
#include "kernels/quantized/int4_tile.h"

#define RL_LARGEST_MULTIPLIER 15 /* of either sign */
#define RL_WIDENED_ROWS 24       /* So many repay widening the weights, after which no group needs a scale. */
#if defined(RL_DOT) || defined(RL_DOTPROD)
#define RL_WIDENS_NIBBLES 1
#else /* Without a dot product, nibbles are the quicker to multiply. */
#define RL_WIDENS_NIBBLES 0
#endif

/* scratch has room for one block of columns in int8. */
typedef struct {
    rl_int8_dynamic_layer dynamic;
    const int8_t *multipliers;
    int8_t *scratch;
    rl_size group;
} rl_int4_multiples_product_args;

/* Of the panel that holds one of the unit's columns, from that column on. */
RL_INLINE const int8_t *rl_multipliers_of(const rl_int4_multiples_product_args *a, const rl_int8_unit *u,
                                          rl_size groups, size_t column) {
    return a->multipliers + ((size_t)u->column + column / RL_PANEL * RL_PANEL) * (size_t)groups + column % RL_PANEL;
}

/* The sums of RL_INT4_VECTORS vectors of columns, in up to RL_INT4_ROWS rows of the strip. */
RL_FUNCTION void rl_sum_multiples(const rl_int4_multiples_product_args *a, rl_int8_unit *u, rl_size groups, rl_size row,
                                  rl_size column) {
    const rl_int8_layer *layer = &a->dynamic.layer;
    rl_int8_strip *s = &u->strip;
    const rl_size rows = rl_least(s->rows - row, RL_INT4_ROWS);
    const uint8_t *x[RL_INT4_ROWS], *b[RL_INT4_VECTORS];
    const int8_t *multipliers[RL_INT4_VECTORS];
    rl_vec totals[RL_INT4_ROWS][RL_INT4_VECTORS];
    RL_UNROLL for (int j = 0; j < RL_INT4_VECTORS; j++) {
        size_t first = (size_t)(column + j * RL_LANES < s->columns ? column + j * RL_LANES : column);
        b[j] = (const uint8_t *)rl_quads_of(u, u->weights, first);
        multipliers[j] = rl_multipliers_of(a, u, groups, first);
        RL_UNROLL for (int i = 0; i < RL_INT4_ROWS; i++) totals[i][j] = rl_splat(0);
    }
    RL_UNROLL for (int i = 0; i < RL_INT4_ROWS; i++)
        x[i] = u->x + (s->row + row + rl_least(i, rows - 1)) * layer->window.pixel_step;
    uintptr_t last = (uintptr_t)b[RL_INT4_VECTORS - 1];
    uintptr_t ahead = last + (s->row + row ? 0 : RL_INT4_AHEAD), next_block = last + (uintptr_t)u->panel_step;
    if (RL_LANES > 1 && rows == 1) rl_int4_tile(totals, x, b, multipliers, layer->depth, a->group, next_block, 1);
    else rl_int4_tile(totals, x, b, multipliers, layer->depth, a->group, ahead, RL_INT4_ROWS);

    for (rl_size j = 0; j < RL_INT4_VECTORS && column < s->columns; j++, column += RL_LANES) {
        rl_words bias = (rl_words)rl_load_ints(u->start + column) * (uint32_t)(RL_INT4_BIAS - RL_DOT_BIAS);
        for (rl_size i = 0; i < rows; i++)
            rl_store_ints(s->sums[row + i] + column, (rl_ints)((rl_words)totals[i][j] + bias));
    }
}

RL_INLINE void rl_multiply_nibbles(const rl_int4_multiples_product_args *a, rl_int8_unit *u, rl_size groups) {
    const rl_int8_layer *layer = &a->dynamic.layer;
    for (rl_int8_strip *s = &u->strip; s->row < u->end_row; s->row += s->rows) {
        s->rows = rl_least(RL_STRIP_ROWS / RL_INT4_ROWS * RL_INT4_ROWS, u->end_row - s->row);
        s->at = s->row * layer->y_step + u->column;
        for (rl_size column = 0; column < s->columns; column += RL_INT4_VECTORS * RL_LANES) {
            for (rl_size row = 0; row < s->rows; row += RL_INT4_ROWS) rl_sum_multiples(a, u, groups, row, column);
        }
        rl_finish_dynamic_strip(layer, s);
    }
}

/* Writes the unit's weights to the scratch, as tile.h reads them. No byte of an unsigned product carries into the next,
   so a negative multiplier's sign goes to the nibble instead: 8 - q is (15 - q) - 7. */
RL_FUNCTION void rl_widen_nibbles(const rl_int4_multiples_product_args *a, const rl_int8_unit *u, rl_size groups) {
    typedef uint8_t bytes __attribute__((vector_size(sizeof(rl_vec))));
    const rl_size lines = a->group / 8, columns = rl_blocks(u->strip.columns, RL_PANEL) * RL_PANEL;
    for (size_t column = 0; column < (size_t)columns; column += RL_LANES) {
        const int8_t *from = rl_quads_of(u, u->weights, column), *multipliers = rl_multipliers_of(a, u, groups, column);
        int8_t *to = a->scratch + column / RL_PANEL * 2 * u->panel_step + column % RL_PANEL * 4;
        for (rl_size group = 0; group < groups; group++) {
            rl_ints multiplier = rl_load_int8(multipliers + group * RL_PANEL), sign = multiplier >> 31;
            rl_words size = (rl_words)((multiplier ^ sign) - sign), middle = size * (rl_words)(8 + sign) * 0x01010101;
            for (rl_size line = 0; line < lines; line++, from += RL_QUAD_BYTES) {
                rl_words packed = (rl_words)(rl_load_ints(from) ^ sign);
                RL_UNROLL for (int half = 0; half < 2; half++, to += RL_QUAD_BYTES) {
                    rl_halves products = (rl_halves)(packed >> 4 * half & 0x0f0f0f0f) * (rl_halves)(size | size << 16);
                    rl_store_ints(to, (rl_ints)((bytes)products - (bytes)middle));
                }
            }
        }
    }
}

RL_INLINE void rl_multiply_widened(const rl_int4_multiples_product_args *a, rl_int8_unit *u, rl_size groups) {
    rl_widen_nibbles(a, u, groups);
    u->quads = a->dynamic.layer.depth / 4;
    rl_plan_prefetch(u, 2);
    u->weights = a->scratch, u->tap_bytes *= 2, u->panel_step *= 2, u->start = rl_no_sums;
    rl_walk_unit(&a->dynamic.layer, u, rl_dot_alone, rl_finish_dynamic_strip);
}

RL_FUNCTION void rl_int4_multiples_product(const rl_int4_multiples_product_args *a, rl_size begin, rl_size end) {
    const rl_int8_layer *layer = &a->dynamic.layer;
    RL_ASSERT(a->group > 0 && a->group % RL_INT4_RUN == 0 && layer->depth % a->group == 0 && !layer->window.taps_y);
    const rl_size row_blocks = rl_blocks(layer->rows, layer->row_block), groups = layer->depth / a->group;
    const rl_size column_blocks = rl_blocks(layer->columns, RL_COLUMN_BLOCK);
    rl_int8_unit u;
    for (rl_size unit = begin, joined; unit < end; unit += joined) {
        rl_size row_block = unit % row_blocks;
        joined = rl_least(end - unit, row_blocks - row_block);
        rl_find_unit(&u, layer, row_block * column_blocks + unit / row_blocks, layer->depth / 8 * RL_QUAD_BYTES);
        u.end_row = rl_least((row_block + joined) * layer->row_block, layer->rows);
        if (RL_WIDENS_NIBBLES && layer->rows >= RL_WIDENED_ROWS) rl_multiply_widened(a, &u, groups);
        else rl_multiply_nibbles(a, &u, groups);
    }
}
