/* The exponential and its relatives. All write x as n ln 2 + r, with n whole and |r| <= ln 2 / 2. */
#include "kernels/math/bits.h"
#include "kernels/math/polynomial.h"

#define RL_LOG2_E 1.44269504f

/* ln 2 in two pieces. The first has 12 bits, so n times it is exact. */
#define RL_LN2_HIGH 0.69311523f
#define RL_LN2_LOW 3.1946183e-05f

/* Returns r and sets *power to 2^(n + shift). The caller picks a shift that keeps that a normal float. */
RL_INLINE rl_vec rl_exp_reduce(rl_vec x, rl_vec shift, rl_vec *power) {
    rl_vec rounder = shift + (RL_ROUNDER + 127);
    rl_vec rounded = rl_fma(x, rl_splat(RL_LOG2_E), rounder), n = rounded - rounder;
    *power = (rl_vec)((rl_bits)rounded << 23);
    return rl_fma(n, rl_splat(-RL_LN2_LOW), rl_fma(n, rl_splat(-RL_LN2_HIGH), x));
}

/* The higher terms are summed in pairs, since an activation mostly waits for its longest chain. */
RL_INLINE rl_vec rl_expm1_over_r(rl_vec r) {
    static const float expm1_over_r[] = {1.0f, 0.49999997f, 0.16666546f, 0.041667435f, 0.008366277f, 0.0013870726f};
    rl_vec low = rl_horner(r, expm1_over_r + 1, 2), square = r * r;
    rl_vec high = rl_fma(square, rl_splat(expm1_over_r[5]), rl_horner(r, expm1_over_r + 3, 2));
    return rl_fma(r, rl_fma(square, high, low), rl_splat(expm1_over_r[0]));
}

RL_INLINE rl_vec rl_exp_reduced(rl_vec r) { return rl_fma(r, rl_expm1_over_r(r), rl_splat(1)); }

/* exp(x + excess), where the excess is what rounding took from x. */
RL_INLINE rl_vec rl_exp_extended(rl_vec x, rl_vec excess) {
    x = rl_clamp(x, rl_splat(-105), rl_splat(90));
    /* 2^n may be no normal float, so it comes as two factors, and only the last product leaves the range. */
    rl_ints negative = x < 0;
    rl_vec power, r = rl_exp_reduce(x, rl_select(negative, rl_splat(32), rl_splat(-32)), &power);
    return rl_exp_reduced(r + excess) * power * rl_select(negative, rl_splat(0x1p-32f), rl_splat(0x1p32f));
}

/* exp(large + small), without the error of rounding the sum. The large part must be finite. */
RL_INLINE rl_vec rl_exp_of_sum(rl_vec large, rl_vec small) {
    rl_vec sum = large + small;
    return rl_exp_extended(sum, rl_zero_where(rl_abs(sum) > 105, (large - sum) + small));
}

/* Adding -0, unlike +0, changes no float, so the compiler drops it. */
RL_INLINE rl_vec rl_exp(rl_vec x) { return rl_exp_extended(x, rl_splat(-0.0f)); }

/* For softmax: 2^32 exp(x), for x <= 0 or NaN. It is 0 where exp(x) would round to 0, since an underflow is slow. */
RL_INLINE rl_vec rl_scaled_exp(rl_vec x) {
    rl_vec power, r = rl_exp_reduce(rl_max(rl_splat(-104), x), rl_splat(32), &power);
    power = rl_zero_where(x < -104, power);
    return rl_fma(r * power, rl_expm1_over_r(r), power);
}

/* For attention: x <= 0 or NaN. Gives 0 below -70, which keeps slow denormals out of the products that follow. */
RL_INLINE rl_vec rl_exp_flushed(rl_vec x) {
    static const float rough_exp[] = {1.0f, 0.9999997f, 0.49999145f, 0.16667649f, 0.041898564f, 0.008289725f};
    rl_vec rounded = rl_fma(x, rl_splat(RL_LOG2_E), rl_splat(RL_ROUNDER + 127)), n = rounded - (RL_ROUNDER + 127);
#if RL_LANES > 4 /* The wide instruction sets all fuse rl_fma, and then one step is accurate enough. */
    rl_vec r = rl_fma(n, rl_splat(-(RL_LN2_HIGH + RL_LN2_LOW)), x);
#else
    rl_vec r = rl_fma(n, rl_splat(-RL_LN2_LOW), rl_fma(n, rl_splat(-RL_LN2_HIGH), x));
#endif
    /* Both factors are garbage in the flushed lanes. Masking them is free on AVX-512, where a clamp is not. */
    rl_ints flushed = x < -70;
    rl_vec power = (rl_vec)((rl_bits)rounded << 23);
    return rl_zero_where(flushed, RL_POLYNOMIAL(r, rough_exp)) * rl_zero_where(flushed, power);
}

/* For |x| <= 87. May lose the sign of a zero. */
RL_INLINE rl_vec rl_expm1_moderate(rl_vec x) {
    rl_vec power, r = rl_exp_reduce(x, rl_splat(0), &power);
    return rl_fma(r * power, rl_expm1_over_r(r), power - 1);
}

/* Where the 1 no longer counts, 2^n may be too large for a float, so half of it is taken. */
RL_INLINE rl_vec rl_expm1(rl_vec x) {
    rl_vec shift = rl_select(x > 20, rl_splat(-1), rl_splat(0));
    rl_vec power, r = rl_exp_reduce(rl_clamp(x, rl_splat(-20), rl_splat(89)), shift, &power);
    return rl_copysign(rl_fma(r * power, rl_expm1_over_r(r), power - 1) * (1 - shift), x);
}

/* e^x / (e^x + 1), with both sides scaled by 2^32 so that only the division can underflow. */
RL_INLINE rl_vec rl_sigmoid(rl_vec x) {
    rl_vec power, r = rl_exp_reduce(rl_clamp(x, rl_splat(-105), rl_splat(20)), rl_splat(32), &power);
    rl_vec scaled = rl_fma(r * power, rl_expm1_over_r(r), power);
    return scaled / (scaled + 0x1p32f);
}

#if RL_LANES > 4 /* The wide instruction sets all fuse rl_fma, without which this would be less accurate. */
/* The tangent of a sum. Here x is n ln 2 / 2 + r, whose parts have the tangents (2^n - 1) / (2^n + 1) and r / q.
   Rounding in n ln 2 counts for little, since the result flattens out as n grows. */
RL_INLINE rl_vec rl_tanh(rl_vec x) {
    static const float r_over_tanh[] = {1.0f, 0.3333325f, -0.022133699f};
    x = rl_clamp(x, rl_splat(-10), rl_splat(10));
    rl_vec rounded = rl_fma(x, rl_splat(2 * RL_LOG2_E), rl_splat(RL_ROUNDER + 127)), n = rounded - (RL_ROUNDER + 127);
    rl_vec power = (rl_vec)((rl_bits)rounded << 23), r = rl_fma(n, rl_splat(-(RL_LN2_HIGH + RL_LN2_LOW) / 2), x);
    rl_vec q = RL_POLYNOMIAL(r * r, r_over_tanh), below = 1 - power, above = 1 + power;
    return rl_fma(-below, q, above * r) / rl_fma(above, q, -below * r);
}
#else
RL_INLINE rl_vec rl_tanh(rl_vec x) {
    rl_vec e = rl_expm1_moderate(2 * rl_min(rl_splat(10), rl_abs(x)));
    return rl_copysign(e / (e + 2), x);
}
#endif

/* e^|x| / 2, which stays finite a little longer than e^|x|. */
RL_INLINE rl_vec rl_half_exp_abs(rl_vec x) {
    rl_vec power, r = rl_exp_reduce(rl_min(rl_splat(90), rl_abs(x)), rl_splat(-4), &power);
    return rl_exp_reduced(r) * power * 8;
}

RL_FUNCTION rl_vec rl_sinh(rl_vec x) {
    rl_vec e = rl_expm1_moderate(rl_min(rl_splat(10), rl_abs(x)));
    return rl_copysign(rl_select(rl_abs(x) > 10, rl_half_exp_abs(x), 0.5f * (e + e / (e + 1))), x);
}

RL_FUNCTION rl_vec rl_cosh(rl_vec x) {
    rl_vec half = rl_half_exp_abs(x);
    return half + 0.25f / half;
}
