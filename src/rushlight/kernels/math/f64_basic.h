/* Doubles, one at a time: signs, rounding, remainders and roots. The other f64 headers build on these.

   They serve float64 tensors, and the special functions of float32 ones. Accuracy comes first, then size. */

#define RL_F64_PI 3.141592653589793
#define RL_F64_SIGN 0x8000000000000000u

RL_INLINE uint64_t rl_f64_bits(double x) {
    union { double value; uint64_t bits; } word = {x};
    return word.bits;
}

RL_INLINE double rl_f64_from_bits(uint64_t bits) {
    union { uint64_t bits; double value; } word = {bits};
    return word.value;
}

RL_INLINE double rl_f64_abs(double x) { return rl_f64_from_bits(rl_f64_bits(x) & ~RL_F64_SIGN); }

RL_INLINE double rl_f64_copysign(double magnitude, double sign) {
    return rl_f64_from_bits((rl_f64_bits(magnitude) & ~RL_F64_SIGN) | (rl_f64_bits(sign) & RL_F64_SIGN));
}

/* The first 26 significant bits. The product of two such doubles is exact, with or without a fused multiply. */
RL_INLINE double rl_f64_upper_half(double x) { return rl_f64_from_bits(rl_f64_bits(x) >> 27 << 27); }

/* For n from -1022 to 1023. */
RL_INLINE double rl_f64_power_of_two(int n) { return rl_f64_from_bits((uint64_t)(n + 1023) << 52); }

/* Halves go to the even neighbour. */
RL_FUNCTION double rl_f64_round(double x) {
    double a = rl_f64_abs(x);
    return a < 0x1p52 ? rl_f64_copysign((a + 0x1p52) - 0x1p52, x) : x;
}

RL_FUNCTION double rl_f64_floor(double x) {
    double nearest = rl_f64_round(x);
    return nearest > x ? nearest - 1 : nearest;
}

RL_INLINE double rl_f64_ceil(double x) { return -rl_f64_floor(-x); }
RL_INLINE double rl_f64_trunc(double x) { return rl_f64_copysign(rl_f64_floor(rl_f64_abs(x)), x); }

/* Long division in base 2. A step takes `part` from less than twice as much, which is exact. */
RL_FUNCTION double rl_f64_fmod(double a, double b) {
    double rest = rl_f64_abs(a), divisor = rl_f64_abs(b), part = divisor;
    if (!(rest < RL_INFINITY && divisor > 0)) return RL_NAN;
    while (2 * part <= rest) part *= 2;
    for (; rest >= divisor; part *= 0.5) {
        if (rest >= part) rest -= part;
    }
    return rl_f64_copysign(rest, a);
}

/* Newton's method, from a guess that halves the exponent. The last step works from an exact residual. */
RL_FUNCTION double rl_f64_sqrt(double x) {
    if (!(x > 0 && x < RL_INFINITY)) return x < 0 ? RL_NAN : x;
    double scale = x < 0x1p-500 ? 0x1p300 : x > 0x1p500 ? 0x1p-300 : 1;
    x *= scale * scale;
    double root = rl_f64_from_bits((rl_f64_bits(x) >> 1) + 0x1ff7a00000000000u);
    for (int step = 0; step < 3; step++) root = 0.5 * (root + x / root);
    double high = rl_f64_upper_half(root), low = root - high;
    return (root + ((x - high * high) - 2 * high * low - low * low) / (2 * root)) / scale;
}

RL_FUNCTION double rl_f64_hypot(double x, double y) {
    x = rl_f64_abs(x), y = rl_f64_abs(y);
    if (x == RL_INFINITY || y == RL_INFINITY) return RL_INFINITY;
    double scale = x + y < 0x1p-400 ? 0x1p600 : x + y > 0x1p400 ? 0x1p-600 : 1;
    x *= scale, y *= scale;
    return rl_f64_sqrt(x * x + y * y) / scale;
}
