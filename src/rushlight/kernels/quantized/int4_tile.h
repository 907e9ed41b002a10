/* The register tile under layers of four bits. Its totals are of (x - RL_INT4_BIAS) * weight / RL_INT4_UNIT. */
#include "kernels/quantized/arm/neon_int4.h"

#define RL_INT4_RUN 32 /* So many products add up within 16 bits. A group is a multiple of it. */
#define RL_INT4_AHEAD 2048 /* bytes that are fetched early, while several rows first read their weights */

#if !defined(RL_NEON)
#define RL_INT4_ROWS (RL_DOT_QUADS > 1 || RL_DOT_ROWS < 4 ? RL_DOT_ROWS : RL_DOT_ROWS - 1)
#define RL_INT4_VECTORS (RL_DOT_VECTORS * RL_LANES <= RL_PANEL ? RL_DOT_VECTORS : 2)
#define RL_INT4_BIAS RL_DOT_BIAS

typedef int8_t rl_lane_bytes __attribute__((vector_size(sizeof(rl_vec))));

/* A dot product has room for weights 16 times as large, which are quicker to unpack. */
#if defined(RL_DOT)
#define RL_INT4_UNIT 0x1p-4f
RL_INLINE void rl_unpack_quads(rl_ints *w, rl_words packed) {
    packed ^= 0x88888888;
    w[0] = (rl_ints)(packed << 4 & 0xf0f0f0f0), w[1] = (rl_ints)(packed & 0xf0f0f0f0);
}
#else
#define RL_INT4_UNIT 1
RL_INLINE void rl_unpack_quads(rl_ints *w, rl_words packed) {
    w[0] = (rl_ints)((rl_lane_bytes)(packed & 0x0f0f0f0f) - 8);
    w[1] = (rl_ints)((rl_lane_bytes)(packed >> 4 & 0x0f0f0f0f) - 8);
}
#endif

/* The sums of a run are made in 16 bits where that is quicker, and widened at its end. */
#if RL_DOT_QUADS > 1
RL_INLINE rl_ints rl_add_to_run(rl_ints sums, rl_ints x, rl_ints w) {
    return (rl_ints)rl_as_computed((rl_vec)((rl_halves)sums + rl_pair_sums(x, w)));
}
RL_INLINE rl_vec rl_sums_of_run(rl_ints sums) { return rl_as_floats(rl_add_halves((rl_halves)sums)); }
RL_INLINE rl_ints rl_add_multiple_of_run(rl_ints totals, rl_ints sums, rl_words multiplier) {
    return rl_add_products(totals, (rl_halves)sums, (rl_halves)(multiplier << 16 | (multiplier & 0xffff)));
}
#else
RL_INLINE rl_ints rl_add_to_run(rl_ints sums, rl_ints x, rl_ints w) {
    return rl_add_quads(sums, &x, &w, 1, RL_IN_PAIRS);
}
RL_INLINE rl_vec rl_sums_of_run(rl_ints sums) { return rl_as_floats(sums); }
RL_INLINE rl_ints rl_add_multiple_of_run(rl_ints totals, rl_ints sums, rl_words multiplier) {
    return (rl_ints)((rl_words)totals + (rl_words)(sums >> (RL_INT4_UNIT < 1 ? 4 : 0)) * multiplier);
}
#endif

#define RL_INT4_PANELS ((RL_INT4_VECTORS * RL_LANES + RL_PANEL - 1) / RL_PANEL)

/* One row only waits for memory, which gives most when it is asked for every line, in order. */
RL_INLINE void rl_fetch_int4(uintptr_t ahead, rl_size at, int height) {
    if (!RL_COMPACT && height > 1) __builtin_prefetch((const void *)(ahead + (uintptr_t)at), 0, 3);
    if (RL_COMPACT || height > 1) return;
    RL_UNROLL for (int line = 0; line < RL_INT4_PANELS; line++)
        __builtin_prefetch((const void *)(ahead + (uintptr_t)(at * RL_INT4_PANELS + line * 4 * RL_PANEL)), 0, 2);
}

/* Adds to `totals` for `height` rows. `b` has the weights of each vector, and `ahead` is fetched meanwhile.
   With `multipliers`, the totals hold integers, whose unit is 1. With none, each group starts with its scales. */
RL_INLINE void rl_int4_tile(rl_vec totals[][RL_INT4_VECTORS], const uint8_t *const *x, const uint8_t *const *b,
                            const int8_t *const *multipliers, rl_size depth, rl_size group, uintptr_t ahead,
                            int height) {
    const rl_size run = RL_DOT_QUADS > 1 ? RL_INT4_RUN : rl_least(group & -group, 256), line = 4 * RL_PANEL;
    for (rl_size k = 0, at = 0, scales_at = 0; k < depth; scales_at = multipliers ? scales_at + RL_PANEL : at) {
        if (!multipliers) rl_fetch_int4(ahead, at, height), at += line;
        for (rl_size group_end = k + group; k < group_end;) {
            rl_ints sums[RL_INT4_ROWS][RL_INT4_VECTORS], w[RL_INT4_VECTORS][2];
            RL_UNROLL for (int i = 0; i < height * RL_INT4_VECTORS; i++) sums[i % height][i / height] = (rl_ints){0};
            for (rl_size step = 0; step < run / 8; step++, k += 8, at += line) {
                rl_fetch_int4(ahead, at, height);
                RL_UNROLL for (int j = 0; j < RL_INT4_VECTORS; j++)
                    rl_unpack_quads(w[j], (rl_words)rl_load_ints(b[j] + at));
                RL_UNROLL for (int i = 0; i < 2 * height; i++) {
                    rl_ints quad = rl_splat_quad(x[i / 2] + k + i % 2 * 4);
                    RL_UNROLL for (int j = 0; j < RL_INT4_VECTORS; j++)
                        sums[i / 2][j] = rl_add_to_run(sums[i / 2][j], quad, w[j][i % 2]);
                }
            }
            RL_UNROLL for (int j = 0; j < RL_INT4_VECTORS; j++) {
                rl_ints scale = multipliers ? rl_load_int8(multipliers[j] + scales_at) : rl_load_ints(b[j] + scales_at);
                RL_UNROLL for (int i = 0; i < height; i++) {
                    rl_vec *total = totals[i] + j;
                    if (!multipliers) *total = rl_fma(rl_sums_of_run(sums[i][j]), (rl_vec)scale, *total);
                    else *total = (rl_vec)rl_add_multiple_of_run((rl_ints)*total, sums[i][j], (rl_words)scale);
                }
            }
        }
    }
}
#endif
