/* Rounding to whole numbers, and remainders. All are exact and keep the sign of a zero. */

/* Halves go to the even neighbour. From 2^23 on, floats have no fraction, so adding that does the rounding. */
RL_FUNCTION rl_vec rl_round(rl_vec x) {
    rl_vec a = rl_abs(x);
    return rl_select(a < 0x1p23f, rl_copysign((a + 0x1p23f) - 0x1p23f, x), x);
}

RL_INLINE rl_vec rl_floor(rl_vec x) {
#if defined(RL_AVX512)
    return _mm512_floor_ps(x);
#elif defined(RL_AVX2)
    return _mm256_floor_ps(x);
#else
    rl_vec nearest = rl_round(x);
    return rl_select(nearest > x, nearest - 1, nearest);
#endif
}

RL_FUNCTION rl_vec rl_ceil(rl_vec x) { return -rl_floor(-x); }

RL_FUNCTION rl_vec rl_trunc(rl_vec x) { return rl_copysign(rl_floor(rl_abs(x)), x); }

/* Long division in base 2, for a, b >= 0. A step takes `part` from less than twice as much, which is exact. */
RL_FUNCTION float rl_fmod_by_digits(float a, float b) {
    if (!(a < RL_INFINITY && b > 0)) return RL_NAN;
    float part = b;
    while (2 * part <= a) part *= 2;
    for (; a >= b; part *= 0.5f) {
        if (a >= part) a -= part;
    }
    return a;
}

/* The result has the sign of a, as in C. */
RL_FUNCTION rl_vec rl_fmod(rl_vec a, rl_vec b) {
    rl_vec rest = rl_abs(a), divisor = rl_abs(b);
    for (int lane = 0; lane < RL_LANES; lane++) rest[lane] = rl_fmod_by_digits(rest[lane], divisor[lane]);
    return rl_copysign(rest, a);
}
