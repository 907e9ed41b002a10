/* Trigonometry of doubles. sin, cos and tan write |x| as n quarter turns plus an angle r, with |r| <= pi / 4. */
#include "kernels/math/f64_exp.h"

/* Returns r and sets the low two bits of *turns to those of n, for any x >= 0. Infinity gives NaN. */
RL_FUNCTION double rl_f64_trig_reduce(double x, uint32_t *turns) {
    static const uint32_t long_two_over_pi[] = {
        0x00000000, 0x00000000, 0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041,
        0xfe5163ab, 0xdebbc561, 0xb7246e3a, 0x424dd2e0, 0x06492eea, 0x09d1921c, 0xfe1deb1c, 0xb129a73e,
        0xe88235f5, 0x2ebb4484, 0xe99c7026, 0xb45f7e41, 0x3991d639, 0x835339f4, 0x9c845f8b, 0xbdf9283b,
        0x1ff897ff, 0xde05980f, 0xef2f118b, 0x5a0a6d1f, 0x6d367ecf, 0x27cb09b7, 0x4f463f66, 0x9e5fea2d,
        0x7527bac7, 0xebe5f17b, 0x3d0739f7, 0x8a5292ea, 0x6bfb5fb1, 0x1f8d5d08, 0x56033046, 0xfc7b6bab
    };
    *turns = 0;
    if (x <= RL_F64_PI / 4) return x;
    if (!(x < RL_INFINITY)) return RL_NAN;

    /* Only 192 bits of 2 / pi matter: earlier ones add whole circles, and later ones next to nothing. */
    uint64_t bits = rl_f64_bits(x), low = bits & 0xffffffff, high = (bits >> 32 & 0xfffff) | 0x100000, carry = 0;
    uint32_t first = (uint32_t)(bits >> 52) - 1013, shift = first % 32, quarters[6]; /* Times 2^190. */
    const uint32_t *words = long_two_over_pi + first / 32;
    for (int i = 5; i >= 0; i--) {
        uint64_t word = (uint32_t)(words[i] << shift | words[i + 1] >> 1 >> (31 - shift));
        uint64_t sum = low * word + (carry & 0xffffffff);
        quarters[i] = (uint32_t)sum;
        carry = (sum >> 32) + (carry >> 32) + high * word;
    }

    uint32_t round_up = quarters[0] >> 29 & 1, flip = 0 - round_up;
    *turns = (quarters[0] >> 30) + round_up;
    double fraction = 0;
    for (int i = 5; i > 0; i--) fraction = (fraction + (quarters[i] ^ flip)) * 0x1p-32;
    double r = (fraction + ((quarters[0] ^ flip) & 0x3fffffff)) * (0x1p-31 * RL_F64_PI);
    return round_up ? -r : r;
}

/* sin(r + turns pi / 2) */
RL_FUNCTION double rl_f64_sin_turned(double r, uint32_t turns) {
    double first = turns & 1 ? 1 : r, value = first + first * rl_f64_factorial_series(-r * r, turns & 1 ? 2 : 3, 2);
    return turns & 2 ? -value : value;
}

RL_FUNCTION double rl_f64_sin(double x) {
    uint32_t turns;
    double r = rl_f64_trig_reduce(rl_f64_abs(x), &turns);
    return rl_f64_sin_turned(r, turns) * rl_f64_copysign(1, x);
}

RL_FUNCTION double rl_f64_cos(double x) {
    uint32_t turns;
    double r = rl_f64_trig_reduce(rl_f64_abs(x), &turns);
    return rl_f64_sin_turned(r, turns + 1);
}

RL_INLINE double rl_f64_tan(double x) { return rl_f64_sin(x) / rl_f64_cos(x); }

/* Finds the angle in the first octant, then reflects it into place. */
RL_FUNCTION double rl_f64_atan2(double y, double x) {
    double rise = rl_f64_abs(y), run = rl_f64_abs(x);
    /* C takes 0 / 0 as 0 here, and infinity / infinity as 1. */
    double slope = rise == run ? run != 0 : rise > run ? run / rise : rise / run;
    int turned = slope > 0.42; /* back by 45 degrees, which keeps the series short */
    if (turned) slope = (slope - 1) / (slope + 1);
    double angle = turned * (RL_F64_PI / 4) + (slope + slope * rl_f64_odd_series(-slope * slope, 3, 43));
    if (rise > run) angle = RL_F64_PI / 2 - angle;
    return rl_f64_copysign(rl_f64_bits(x) & RL_F64_SIGN ? RL_F64_PI - angle : angle, y);
}

RL_INLINE double rl_f64_atan(double x) { return rl_f64_atan2(x, 1); }
RL_FUNCTION double rl_f64_asin(double x) { return rl_f64_atan2(x, rl_f64_sqrt((1 - x) * (1 + x))); }
RL_FUNCTION double rl_f64_acos(double x) { return rl_f64_atan2(rl_f64_sqrt((1 - x) * (1 + x)), x); }
