/* A column of a 3x3 depthwise window, on one vector of channels: three pixels or three weights, ready to multiply.
   Sums begin as rl_first_byte_sums, and rl_whole_byte_sums gives them as floats, with all of the offset. */
#include "kernels/quantized/dot.h"

#if defined(RL_DOT) /* A column is a quad, whose last byte is 0. The sums are integers. */
typedef struct {
    rl_ints quad;
} rl_byte_column;

RL_INLINE rl_byte_column rl_as_byte_column(const rl_ints *x) { return (rl_byte_column){x[0] | x[1] << 8 | x[2] << 16}; }

RL_INLINE rl_byte_column rl_as_filter_column(const rl_ints *w) {
    return rl_as_byte_column((rl_ints[]){w[0] & 255, w[1] & 255, w[2] & 255});
}

RL_INLINE rl_vec rl_first_byte_sums(rl_ints offset) { return (rl_vec)offset; }

RL_INLINE rl_vec rl_add_byte_column(rl_vec sums, const rl_byte_column *x, const rl_byte_column *w) {
    return (rl_vec)RL_DOT(sums, x->quad, w->quad);
}

RL_INLINE rl_vec rl_whole_byte_sums(rl_vec sums, rl_ints offset) { return (void)offset, rl_as_floats((rl_ints)sums); }
#else /* The sums are exact floats, as in sliding.h. So the offset is split in two, and each part is exact too. */
typedef struct {
    rl_vec rows[3];
} rl_byte_column;

RL_INLINE rl_byte_column rl_as_byte_column(const rl_ints *x) {
    return (rl_byte_column){{rl_as_floats(x[0]), rl_as_floats(x[1]), rl_as_floats(x[2])}};
}

RL_INLINE rl_byte_column rl_as_filter_column(const rl_ints *w) { return rl_as_byte_column(w); }

RL_INLINE rl_vec rl_first_byte_sums(rl_ints offset) { return rl_as_floats(offset & 255); }

RL_INLINE rl_vec rl_add_byte_column(rl_vec sums, const rl_byte_column *x, const rl_byte_column *w) {
    RL_UNROLL for (int i = 0; i < 3; i++) sums = rl_fma(x->rows[i], w->rows[i], sums);
    return sums;
}

RL_INLINE rl_vec rl_whole_byte_sums(rl_vec sums, rl_ints offset) { return sums + rl_as_floats(offset & ~255); }
#endif
