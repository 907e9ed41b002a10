/* Integer functions with PyTorch's answers where C has none. A narrower type takes the low bits of the result. */

RL_INLINE int64_t rl_shift_left(int64_t a, int64_t b) { return (uint64_t)b < 64 ? (int64_t)((uint64_t)a << b) : 0; }
RL_INLINE int64_t rl_shift_right(int64_t a, int64_t b) { return a >> ((uint64_t)b < 64 ? b : 63); }

/* A negative exponent gives a fraction rounded towards zero. */
RL_FUNCTION int64_t rl_integer_power(int64_t base, int64_t exponent) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    uint64_t result = 1, square = (uint64_t)base;
    for (uint64_t bits = (uint64_t)exponent; bits; bits >>= 1, square *= square) {
        if (bits & 1) result *= square;
    }
    return (int64_t)result;
}

RL_FUNCTION int64_t rl_gcd(int64_t a, int64_t b) {
    uint64_t larger = a < 0 ? 0 - (uint64_t)a : (uint64_t)a, smaller = b < 0 ? 0 - (uint64_t)b : (uint64_t)b;
    while (smaller) {
        uint64_t rest = larger % smaller;
        larger = smaller, smaller = rest;
    }
    return (int64_t)larger;
}
