/* Any processor: the compiler maps four lanes to what it has. vector.h states what each function must do. */
#include "isa/four_lanes.h"

#define RL_TILE_ROWS 5
#define RL_TILE_VECTORS 2

RL_INLINE rl_vec rl_fma(rl_vec a, rl_vec b, rl_vec c) { return a * b + c; }

RL_INLINE rl_vec rl_min(rl_vec a, rl_vec b) {
    __typeof__(a < b) take_a = a < b;
    return (rl_vec)((take_a & (__typeof__(take_a))a) | (~take_a & (__typeof__(take_a))b));
}

RL_INLINE rl_vec rl_max(rl_vec a, rl_vec b) {
    __typeof__(a > b) take_a = a > b;
    return (rl_vec)((take_a & (__typeof__(take_a))a) | (~take_a & (__typeof__(take_a))b));
}

/* The builtin would call libm for errno's sake, so the root is found a bit at a time, correctly rounded. */
RL_FUNCTION float rl_sqrt_by_digits(float x) {
    if (!(x > 0 && x < RL_INFINITY)) return x < 0 ? RL_NAN : x;
    int tiny = x < 0x1p-100f;
    union { float value; uint32_t bits; } word = {tiny ? x * 0x1p48f : x};
    uint32_t exponent = (word.bits >> 23) + 127;
    uint32_t rest = ((word.bits & 0x7fffff) | 0x800000) << (1 + (exponent & 1)), root = 0;
    for (uint32_t bit = 1u << 24; bit; bit >>= 1, rest <<= 1) {
        if (rest < 2 * root + bit) continue;
        rest -= 2 * root + bit;
        root += bit;
    }
    word.bits = (((exponent >> 1) - 1) << 23) + ((root + 1) >> 1);
    return tiny ? word.value * 0x1p-24f : word.value;
}

RL_INLINE rl_vec rl_sqrt(rl_vec x) {
    for (int lane = 0; lane < RL_LANES; lane++) x[lane] = rl_sqrt_by_digits(x[lane]);
    return x;
}
