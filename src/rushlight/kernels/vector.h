/* Vectors of floats, the same for every instruction set.

   One header from isa/ comes first and supplies:
     RL_LANES, RL_REGISTERS         the floats in an rl_vec, and how many of those the processor holds
     RL_CAN_RUN_NAME                whether the processor has it, unless all of its architecture do
     RL_TILE_ROWS, RL_TILE_VECTORS  the largest GEMM tile whose accumulators stay in registers
     rl_splat, rl_sqrt
     rl_fma(a, b, c)                a * b + c, rounded once or twice
     rl_min(a, b), rl_max(a, b)     NaN if b is NaN; either operand if only a is
     rl_load_part, rl_store_part    touch the first `count` floats, 1 to RL_LANES; a load zeroes the other lanes
   It may also define any of these as 1:
     RL_HAS_MASKS                   moving part of a vector is one instruction
     RL_AVOIDS_MASKS                but it is a slow one, so each move first asks whether the vector is whole
     RL_MULTIPLIES_BY_LANE          a product can take any one lane of a vector as its factor
     RL_MULTIPLIES_HALVES           one instruction adds the products of each lane's two 16-bit halves
     RL_COMPACT                     flash is scarce, and there is no cache to plan for
   And it may bring:
     RL_UNROLLED                    the steps of depth that the full tile unrolls, if not 4
     RL_OWN_PANEL                   RL_PANEL for a library that has no other variant: 8, 16, 32 or 64, and whole vectors
     RL_DOT(sums, x, w)             adds to each lane four products of x - RL_DOT_BIAS, unsigned, and w, signed
     RL_PAIRED_DOT(sums, x, w)      the same, but neighbouring products are first added in 16 bits
   The quantized kernels have plain C for any width, and quicker forms under tags such as RL_AVX2. */
_Static_assert(RL_TILE_ROWS * RL_TILE_VECTORS < RL_REGISTERS, "a tile's sums must stay in registers");

#ifndef RL_HAS_MASKS
#define RL_HAS_MASKS 0
#endif
#ifndef RL_AVOIDS_MASKS
#define RL_AVOIDS_MASKS 0
#endif
#ifndef RL_MULTIPLIES_BY_LANE
#define RL_MULTIPLIES_BY_LANE 0
#endif
#ifndef RL_COMPACT
#define RL_COMPACT 0
#endif

/* For a function with several callers, which is inlined unless flash is scarce. */
#if RL_COMPACT
#define RL_REUSED RL_FUNCTION
#else
#define RL_REUSED RL_INLINE
#endif

/* Integer lanes. A comparison of vectors gives one, with all bits set where it holds. */
typedef int32_t rl_ints __attribute__((vector_size(sizeof(rl_vec))));

RL_INLINE rl_vec rl_load(const float *from) { return rl_load_part(from, RL_LANES); }
RL_INLINE void rl_store(float *to, rl_vec x) { rl_store_part(to, x, RL_LANES); }

/* Asks for a cache line, which may lie outside any buffer. */
RL_INLINE void rl_fetch(const float *from, rl_size ahead) {
    if (!RL_COMPACT) __builtin_prefetch((const void *)((uintptr_t)from + (uintptr_t)ahead * sizeof(float)), 0, 3);
}

RL_FUNCTION rl_vec rl_load_strided(const float *from, rl_size step, rl_size count) {
    float lanes[RL_LANES];
    for (rl_size lane = 0; lane < count; lane++) lanes[lane] = from[lane * step];
    return rl_load_part(lanes, count);
}

/* The floats that logic on three vectors made. Clang, up to 22 at least, gets the truth table wrong when it merges
   such logic and a later choice into one AVX-512 instruction (llvm-project pull 209782), so this keeps them apart. */
RL_INLINE rl_vec rl_from_logic(rl_ints bits) {
#if defined(__clang__) && RL_LANES == 16
    __asm__("" : "+v"(bits));
#endif
    return (rl_vec)bits;
}

/* Keeps the compiler from merging a shuffle with the next, which would take it more instructions than the two. */
RL_INLINE rl_vec rl_as_computed(rl_vec x) {
#if defined(__x86_64__) && RL_LANES > 4
    __asm__("" : "+v"(x));
#endif
    return x;
}

RL_INLINE rl_vec rl_select(rl_ints where, rl_vec yes, rl_vec no) {
    return rl_from_logic((where & (rl_ints)yes) | (~where & (rl_ints)no));
}

RL_INLINE rl_ints rl_lane_numbers(void) {
    rl_ints index = {0};
    RL_UNROLL for (int lane = 0; lane < RL_LANES; lane++) index[lane] = lane;
    return index;
}

/* Set in the first `count` lanes. */
RL_INLINE rl_ints rl_first_lanes(rl_size count) { return rl_lane_numbers() < (int32_t)count; }

RL_INLINE rl_vec rl_abs(rl_vec x) { return (rl_vec)((rl_ints)x & INT32_MAX); }

RL_INLINE rl_vec rl_copysign(rl_vec magnitude, rl_vec sign) {
    return rl_from_logic(((rl_ints)magnitude & INT32_MAX) | ((rl_ints)sign & INT32_MIN));
}

/* These three keep NaN, as PyTorch does. */
RL_INLINE rl_vec rl_clamp(rl_vec x, rl_vec low, rl_vec high) { return rl_min(high, rl_max(low, x)); }
RL_INLINE rl_vec rl_minimum(rl_vec a, rl_vec b) { return rl_select(a != a, a, rl_min(a, b)); }
RL_INLINE rl_vec rl_maximum(rl_vec a, rl_vec b) { return rl_select(a != a, a, rl_max(a, b)); }

/* Exchanges each lane with the one `distance` away, a constant power of two. */
RL_INLINE rl_vec rl_swap_lanes(rl_vec x, int distance) {
    rl_vec swapped = x;
    RL_UNROLL for (int lane = 0; lane < RL_LANES; lane++) swapped[lane] = x[lane ^ distance];
    return swapped;
}

RL_INLINE float rl_sum_lanes(rl_vec x) {
    RL_UNROLL for (int distance = RL_LANES / 2; distance; distance /= 2) x += rl_swap_lanes(x, distance);
    return x[0];
}

/* May pass over a NaN. */
RL_INLINE float rl_max_lanes(rl_vec x) {
    RL_UNROLL for (int distance = RL_LANES / 2; distance; distance /= 2) x = rl_max(rl_swap_lanes(x, distance), x);
    return x[0];
}
