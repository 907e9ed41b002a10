/* What generated loops need beyond C's operators. */

/* Adds to `sum` and keeps in `lost` exactly what rounding took, so that long sums stay accurate.
   It serves scalars and vectors alike. `lost` is NaN once the sum is not finite. */
#define RL_ACCUMULATE(sum, lost, value)                                     \
    do {                                                                    \
        __typeof__(sum) term = (value), next = (sum) + term, taken = next - (sum); \
        (lost) += ((sum) - (next - taken)) + (term - taken);                \
        (sum) = next;                                                       \
    } while (0)

RL_INLINE rl_vec rl_settled(rl_vec sum, rl_vec lost) { return rl_select(lost == lost, sum + lost, sum); }

/* Adds a partial sum. What the last addition lost goes in with it, so `sum` is right to its last place or so. */
RL_INLINE void rl_add_closely(rl_vec *sum, rl_vec *lost, rl_vec part) {
    part = rl_settled(part, *lost), *lost = rl_splat(0);
    RL_ACCUMULATE(*sum, *lost, part);
}

/* A long sum of single floats, and a running sum in each lane, which `own` holds from zeros on.
   They are doubles, as PyTorch's are, unless doubles would have to be emulated. */
#if RL_COMPACT
typedef struct {
    rl_vec sum, lost;
} rl_long_sum;

/* What was lost goes back on its own, because a large `x` would round it away again. */
RL_INLINE void rl_add_to_pair(rl_vec *sum, rl_vec *lost, rl_vec x) {
    RL_ACCUMULATE(*sum, *lost, x);
    rl_add_closely(sum, lost, rl_splat(0));
}

RL_INLINE void rl_clear_sum(rl_long_sum *total) { total->sum = total->lost = rl_splat(0); }
RL_INLINE void rl_add_to_sum(rl_long_sum *total, float x) { rl_add_to_pair(&total->sum, &total->lost, rl_splat(x)); }
RL_INLINE float rl_value_of_sum(const rl_long_sum *total) { return rl_settled(total->sum, total->lost)[0]; }

RL_INLINE rl_vec rl_add_to_running_sums(rl_vec own[2], rl_vec x) {
    rl_add_to_pair(own, own + 1, x);
    return rl_settled(own[0], own[1]);
}
#else
typedef double rl_long_sum;

RL_INLINE void rl_clear_sum(rl_long_sum *total) { *total = 0; }
RL_INLINE void rl_add_to_sum(rl_long_sum *total, float x) { *total += x; }
RL_INLINE float rl_value_of_sum(const rl_long_sum *total) { return (float)*total; }

RL_INLINE rl_vec rl_add_to_running_sums(rl_vec own[2], rl_vec x) {
    typedef double doubles __attribute__((vector_size(sizeof(rl_vec))));
    typedef float floats __attribute__((vector_size(sizeof(rl_vec) / 2)));
    union { rl_vec whole; floats halves[2]; } lanes = {x};
    RL_UNROLL for (int half = 0; half < 2; half++) {
        doubles sums = (doubles)own[half] + __builtin_convertvector(lanes.halves[half], doubles);
        own[half] = (rl_vec)sums, lanes.halves[half] = __builtin_convertvector(sums, floats);
    }
    return lanes.whole;
}
#endif

/* Adds the lanes to `total` in turn, and gives its value after each. */
RL_INLINE rl_vec rl_scan_lanes(rl_long_sum *total, rl_vec x) {
#if RL_COMPACT || RL_LANES < 8
    for (int lane = 0; lane < RL_LANES; lane++) rl_add_to_sum(total, x[lane]), x[lane] = rl_value_of_sum(total);
    return x;
#else
    typedef double doubles __attribute__((vector_size(2 * sizeof(rl_vec))));
    doubles sums = __builtin_convertvector(x, doubles);
    RL_UNROLL for (int distance = 1; distance < RL_LANES; distance *= 2) {
        doubles earlier = sums;
        RL_UNROLL for (int lane = 0; lane < RL_LANES; lane++)
            earlier[lane] = lane & distance ? sums[((lane & -distance) - 1) & (RL_LANES - 1)] : 0;
        sums += earlier;
    }
    sums += *total, *total = sums[RL_LANES - 1];
    return __builtin_convertvector(sums, rl_vec);
#endif
}

/* Between places that do not overlap. The last move steps back. */
RL_INLINE void rl_copy_bytes(uint8_t *to, const uint8_t *from, rl_size count) {
    enum { together = 16 };
    if (RL_COMPACT || count < together) {
        for (rl_size i = 0; i < count; i++) to[i] = from[i];
        return;
    }
    for (rl_size i = 0; i < count - together; i += together) __builtin_memcpy(to + i, from + i, together);
    __builtin_memcpy(to + count - together, from + count - together, together);
}

RL_INLINE rl_ints rl_splat_flag(int flag) { return (rl_ints){0} - flag; }

RL_FUNCTION rl_ints rl_load_flags(const uint8_t *from, rl_size step, rl_size count) {
    rl_ints flags = {0};
    if (step == 1 && count == RL_LANES) {
        uint8_t bytes __attribute__((vector_size(RL_LANES)));
        __builtin_memcpy(&bytes, from, sizeof bytes);
        flags = __builtin_convertvector(bytes, rl_ints);
    } else {
        for (rl_size lane = 0; lane < count; lane++) flags[lane] = from[lane * step];
    }
    return flags != 0;
}

/* C leaves it undefined when the value does not fit. */
#define RL_TO_INTEGER(x) ((x) >= -0x1p63f && (x) < 0x1p63f ? (int64_t)(x) : INT64_MIN)

/* Functions, because compilers warn of a comparison that its types or operands already decide. */
RL_INLINE int rl_eq(int64_t a, int64_t b) { return a == b; }
RL_INLINE int rl_ne(int64_t a, int64_t b) { return a != b; }
RL_INLINE int rl_lt(int64_t a, int64_t b) { return a < b; }
RL_INLINE int rl_le(int64_t a, int64_t b) { return a <= b; }

/* C traps on the most negative number over -1, where PyTorch wraps. The divisor is not 0. */
RL_INLINE int64_t rl_quotient(int64_t a, int64_t b) { return b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b; }
RL_INLINE int64_t rl_remainder(int64_t a, int64_t b) { return b == -1 ? 0 : a % b; }
