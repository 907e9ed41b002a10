/* Weights in four bits: least + q * scale, with a scale and a least for each group of 32 along the depth.

   A panel is [groups][5][RL_PANEL] words. The first of the five has the scale in its upper half and the least in its
   lower, both as bfloat16. Each of the others has eight quantized values, lowest first.
   For weights that are `symmetric`, the first word is the scale in float32, and the least is -8 times that. */
#include "kernels/weight_only/narrow.h"

#define RL_GROUP 32
#define RL_WORD_ROW_BYTES (RL_PANEL * 4)
#define RL_GROUP_BYTES (5 * RL_WORD_ROW_BYTES)

RL_INLINE rl_words rl_group_words(const uint8_t *group, rl_size row, int vector) {
    return (rl_words)rl_load_ints(group + row * RL_WORD_ROW_BYTES + vector * sizeof(rl_words));
}

RL_INLINE rl_vec rl_group_scale(const uint8_t *group, int vector, int symmetric) {
    return (rl_vec)(rl_group_words(group, 0, vector) & (symmetric ? 0xffffffff : 0xffff0000));
}

RL_INLINE rl_vec rl_group_least(const uint8_t *group, int vector, int symmetric) {
    return symmetric ? rl_group_scale(group, vector, 1) * -8 : (rl_vec)(rl_group_words(group, 0, vector) << 16);
}

RL_INLINE void rl_widen_groups(const uint8_t *group, rl_size depth, float *to, int symmetric) {
    for (; depth > 0; depth -= RL_GROUP, group += RL_GROUP_BYTES, to += RL_GROUP * RL_PANEL) {
        for (int j = 0; j < RL_PANEL_VECTORS; j++) {
            rl_vec scale = rl_group_scale(group, j, symmetric), least = rl_group_least(group, j, symmetric);
            for (rl_size k = 0; k < rl_least(depth, RL_GROUP); k += 8) {
                rl_fetch_weights(group + k * RL_GROUP_BYTES / RL_GROUP);
                rl_words qvalues = rl_group_words(group, 1 + k / 8, j);
                RL_UNROLL for (int i = 0; i < 8; i++, qvalues >>= 4) {
                    rl_vec weights = rl_fma(rl_as_floats((rl_ints)(qvalues & 15)), scale, least);
                    if (k + i < depth) rl_store(to + (k + i) * RL_PANEL + j * RL_LANES, weights);
                }
            }
        }
    }
}

/* Adds one group's share. Values are masked where they lie and not shifted, so four sums hold 1, 16, 256 and 4096 times
   their part. */
RL_INLINE void rl_add_int4_group(rl_vec *totals, const uint8_t *group, const float *x, int symmetric) {
    rl_vec x_sums = rl_load(x), sums[RL_PANEL_VECTORS][4];
    RL_UNROLL for (int k = RL_LANES; k < RL_GROUP; k += RL_LANES) x_sums += rl_load(x + k);
    RL_UNROLL for (int i = 0; i < 4 * RL_PANEL_VECTORS; i++) sums[i / 4][i % 4] = rl_splat(0);
    rl_fetch_weights(group);
    for (int row = 1; row <= 4; row++, x += 8) {
        rl_fetch_weights(group + row * RL_WORD_ROW_BYTES);
        RL_UNROLL for (int i = 0; i < 8; i++) {
            RL_UNROLL for (int j = 0; j < RL_PANEL_VECTORS; j++) {
                rl_words qvalues = rl_group_words(group, row, j) >> i / 4 * 16 & 15u << i % 4 * 4;
                sums[j][i % 4] = rl_fma(rl_splat(x[i]), rl_as_floats((rl_ints)qvalues), sums[j][i % 4]);
            }
        }
    }
    rl_vec x_sum = rl_splat(rl_sum_lanes(x_sums));
    RL_UNROLL for (int j = 0; j < RL_PANEL_VECTORS; j++) {
        RL_UNROLL for (int i = 2; i >= 0; i--) sums[j][i] = rl_fma(sums[j][i + 1], rl_splat(0x1p-4f), sums[j][i]);
        totals[j] = rl_fma(x_sum, rl_group_least(group, j, symmetric), totals[j]);
        totals[j] = rl_fma(sums[j][0], rl_group_scale(group, j, symmetric), totals[j]);
    }
}

RL_INLINE void rl_multiply_groups(const uint8_t *group, rl_size depth, const float *x, float *to, int symmetric) {
    rl_vec totals[RL_PANEL_VECTORS];
    float last[RL_GROUP];
    RL_UNROLL for (int j = 0; j < RL_PANEL_VECTORS; j++) totals[j] = rl_splat(0);
    for (; depth > 0; depth -= RL_GROUP, group += RL_GROUP_BYTES) {
        for (rl_size k = 0; k < RL_GROUP && depth < RL_GROUP; k++) last[k] = k < depth ? x[k] : 0;
        rl_add_int4_group(totals, group, depth < RL_GROUP ? last : x, symmetric);
        x += rl_least(depth, RL_GROUP);
    }
    RL_UNROLL for (int j = 0; j < RL_PANEL_VECTORS; j++) rl_store(to + j * RL_LANES, totals[j]);
}

RL_FUNCTION void rl_widen_int4(const uint8_t *group, rl_size depth, float *to) { rl_widen_groups(group, depth, to, 0); }

RL_FUNCTION void rl_widen_symmetric(const uint8_t *group, rl_size depth, float *to) {
    rl_widen_groups(group, depth, to, 1);
}

RL_FUNCTION void rl_multiply_int4(const uint8_t *group, rl_size depth, const float *x, float *to) {
    rl_multiply_groups(group, depth, x, to, 0);
}

RL_FUNCTION void rl_multiply_symmetric(const uint8_t *group, rl_size depth, const float *x, float *to) {
    rl_multiply_groups(group, depth, x, to, 1);
}

RL_INLINE rl_size rl_int4_panel_bytes(rl_size depth) { return rl_blocks(depth, RL_GROUP) * RL_GROUP_BYTES; }

typedef struct {
    rl_narrow_product product;
} rl_int4_weights_args;

RL_FUNCTION void rl_int4_weights(const rl_int4_weights_args *a, rl_size begin, rl_size end) {
    rl_size panel_bytes = rl_int4_panel_bytes(rl_narrow_depth(&a->product));
    rl_narrow_blocks(&a->product, panel_bytes, rl_widen_int4, rl_multiply_int4, begin, end);
}

typedef struct {
    rl_narrow_product product;
} rl_int4_symmetric_weights_args;

RL_FUNCTION void rl_int4_symmetric_weights(const rl_int4_symmetric_weights_args *a, rl_size begin, rl_size end) {
    rl_size panel_bytes = rl_int4_panel_bytes(rl_narrow_depth(&a->product));
    rl_narrow_blocks(&a->product, panel_bytes, rl_widen_symmetric, rl_multiply_symmetric, begin, end);
}
