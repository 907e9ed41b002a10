/* Trigonometry. sin, cos and tan write |x| as n quarter turns plus an angle r, with |r| <= pi / 4. */
#include "kernels/math/bits.h"
#include "kernels/math/polynomial.h"

#define RL_PI 3.14159265f

/* Returns r and sets *turns to n modulo 4, for the bits of a finite float of at least 2^15. */
RL_FUNCTION float rl_trig_reduce_large(uint32_t bits, uint32_t *turns) {
    static const uint32_t two_over_pi[] = {
        0x00000000, 0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab
    };
    const uint64_t quarter_pi = 0xc90fdaa2; /* Times 2^32. */

    /* Only 96 bits of 2 / pi matter: earlier ones add whole circles, and later ones next to nothing. */
    uint32_t first = (bits >> 23) - 120, shift = first % 32;
    const uint32_t *words = two_over_pi + first / 32;
    uint64_t significand = (bits & 0x7fffff) | 0x800000, product[3];
    for (int i = 0; i < 3; i++) product[i] = significand * (words[i] << shift | words[i + 1] >> 1 >> (31 - shift));
    uint64_t quarters = (product[0] << 32) + product[1] + (product[2] >> 32); /* Times 2^62. */

    uint64_t fraction = quarters << 2;
    uint32_t round_up = (uint32_t)(fraction >> 63);
    if (round_up) fraction = -fraction;
    *turns = (uint32_t)(quarters >> 62) + round_up;

    /* Converted in halves, since a 32-bit processor would call a library for the whole. */
    uint64_t angle = (fraction >> 32) * quarter_pi + ((fraction & 0xffffffff) * quarter_pi >> 32); /* Times 2^63. */
    float r = (float)(uint32_t)(angle >> 32) * 0x1p-31f + (float)(uint32_t)angle * 0x1p-63f;
    return round_up ? -r : r;
}

/* Returns r and sets the low two bits of *turns to those of n. Infinity gives NaN. */
RL_FUNCTION rl_vec rl_trig_reduce(rl_vec x, rl_bits *turns) {
    /* All pieces but the last have 9 bits, so their products with an n below 2^15 are exact. */
    static const float half_pi[] = {1.5703125f, 0.00048351288f, 3.138557e-07f, 6.070877e-11f, 6.223372e-14f};
    rl_vec a = rl_abs(x), r = a;
    rl_vec rounded = rl_fma(a, rl_splat(2 / RL_PI), rl_splat(RL_ROUNDER)), n = rounded - RL_ROUNDER;
    RL_UNROLL for (int piece = 0; piece < 5; piece++) r = rl_fma(n, rl_splat(-half_pi[piece]), r);
    *turns = (rl_bits)rounded;

    rl_ints large = (a >= 0x1p15f) & (a < RL_INFINITY);
    if (rl_sum_lanes(rl_zero_where(~large, rl_splat(1))) == 0) return r;
    for (int lane = 0; lane < RL_LANES; lane++) {
        if (!large[lane]) continue;
        uint32_t lane_turns;
        r[lane] = rl_trig_reduce_large(((rl_bits)a)[lane], &lane_turns);
        (*turns)[lane] = lane_turns;
    }
    return r;
}

/* sin(r + turns pi / 2) */
RL_INLINE rl_vec rl_sin_turned(rl_vec r, rl_bits turns) {
    static const float sin_rest[] = {-0.16666654f, 0.008332102f, -0.00019506796f};
    static const float cosine[] = {1.0f, -0.5f, 0.041666646f, -0.0013887302f, 2.4430981e-05f};
    rl_vec z = r * r, sine = rl_fma(r * z, RL_POLYNOMIAL(z, sin_rest), r);
    rl_vec value = rl_select((turns & 1) == 0, sine, RL_POLYNOMIAL(z, cosine));
    return (rl_vec)((rl_bits)value ^ (turns & 2) << 30);
}

/* An odd function's value at x, given its value at |x|. */
RL_INLINE rl_vec rl_mirror(rl_vec value, rl_vec x) { return (rl_vec)((rl_ints)value ^ ((rl_ints)x & INT32_MIN)); }

RL_FUNCTION rl_vec rl_sin(rl_vec x) {
    rl_bits turns;
    rl_vec r = rl_trig_reduce(x, &turns);
    return rl_mirror(rl_sin_turned(r, turns), x);
}

RL_FUNCTION rl_vec rl_cos(rl_vec x) {
    rl_bits turns;
    rl_vec r = rl_trig_reduce(x, &turns);
    return rl_sin_turned(r, turns + 1);
}

RL_FUNCTION rl_vec rl_tan(rl_vec x) {
    rl_bits turns;
    rl_vec r = rl_trig_reduce(x, &turns);
    return rl_mirror(rl_sin_turned(r, turns) / rl_sin_turned(r, turns + 1), x);
}

/* Finds the angle in the first octant, then reflects it into place. */
RL_FUNCTION rl_vec rl_atan2(rl_vec y, rl_vec x) {
    static const float atan_rest[] = {
        -0.33333167f, 0.19994147f, -0.14214285f, 0.10679223f, -0.07581154f, 0.04356009f, -0.016585084f, 0.002975537f
    };
    rl_vec rise = rl_abs(y), run = rl_abs(x);
    rl_ints steep = rise > run;
    rl_vec slope = rl_select(steep, run, rise) / rl_select(steep, rise, run);
    /* C takes 0 / 0 as 0 here, and infinity / infinity as 1. */
    slope = rl_select(rise == run, rl_zero_where(run == 0, rl_splat(1)), slope);

    rl_vec z = slope * slope, angle = rl_fma(slope * z, RL_POLYNOMIAL(z, atan_rest), slope);
    angle = rl_select(steep, RL_PI / 2 - angle, angle);
    angle = rl_select((rl_ints)x < 0, RL_PI - angle, angle);
    return rl_copysign(angle, y);
}

RL_FUNCTION rl_vec rl_atan(rl_vec x) { return rl_atan2(x, rl_splat(1)); }
RL_FUNCTION rl_vec rl_asin(rl_vec x) { return rl_atan2(x, rl_sqrt((1 - x) * (1 + x))); }
RL_FUNCTION rl_vec rl_acos(rl_vec x) { return rl_atan2(rl_sqrt((1 - x) * (1 + x)), x); }
