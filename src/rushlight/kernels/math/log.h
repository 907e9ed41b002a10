/* Logarithms and powers. All write x as 2^n (1 + f), with 1 + f between sqrt(1/2) and sqrt(2),
   and use log(1 + f) = 2 atanh(s), where s = f / (2 + f). */
#include "kernels/math/bits.h"
#include "kernels/math/exp.h"
#include "kernels/math/polynomial.h"
#include "kernels/math/round.h"

/* Returns f and sets *n. They mean nothing unless x is positive and finite, but are always finite. */
RL_INLINE rl_vec rl_log_reduce(rl_vec x, rl_vec *n) {
    const uint32_t sqrt_half = 0x3f3504f3;
    rl_ints denormal = x < 0x1p-126f;
    rl_bits offset = (rl_bits)rl_select(denormal, x * 0x1p23f, x) - sqrt_half;
    *n = __builtin_convertvector(((rl_ints)offset >> 23) - (denormal & 23), rl_vec);
    return (rl_vec)((offset & 0x7fffff) + sqrt_half) - 1;
}

/* 2 atanh(s) / s - 2 */
RL_INLINE rl_vec rl_atanh_rest(rl_vec s) {
    static const float atanh_rest[] = {0.66666776f, 0.39977553f, 0.29872137f};
    return s * s * RL_POLYNOMIAL(s * s, atanh_rest);
}

RL_FUNCTION rl_vec rl_log(rl_vec x) {
    rl_vec n, f = rl_log_reduce(x, &n), s = f / (2 + f);
    /* 2s = f - sf, and f is exact, so rounding s touches only the smaller term. */
    rl_vec small = rl_fma(s, rl_atanh_rest(s) - f, n * RL_LN2_LOW);
    rl_vec result = rl_fma(n, rl_splat(RL_LN2_HIGH), f + small);
    result = rl_select(x < RL_INFINITY, result, x);
    result = rl_select(x == 0, rl_splat(-RL_INFINITY), result);
    return rl_select(x < 0, rl_splat(RL_NAN), result);
}

RL_FUNCTION rl_vec rl_log1p(rl_vec x) {
    /* What rounding takes from 1 + x comes back through the slope of the logarithm. */
    rl_vec sum = 1 + x, correction = (x - (sum - 1)) / sum;
    return rl_copysign(rl_log(sum) + rl_zero_where(correction != correction, correction), x);
}

/* log(x) to about 30 bits, for a positive finite x. Returns the first 12 and sets *low to the rest. */
RL_INLINE rl_vec rl_log_extended(rl_vec x, rl_vec *low) {
    rl_vec n, f = rl_log_reduce(x, &n), s = f / (2 + f);
    rl_vec f_high = rl_upper_half(f), s_high = rl_upper_half(s);
    rl_vec s_low = ((f - 2 * s_high) - s_high * f_high - s_high * (f - f_high)) / (2 + f);
    rl_vec small = rl_fma(s, rl_atanh_rest(s), 2 * s_low) + n * RL_LN2_LOW;
    rl_vec high = rl_upper_half(n * RL_LN2_HIGH + 2 * s_high + small);
    *low = (n * RL_LN2_HIGH - high) + 2 * s_high + small;
    return high;
}

RL_FUNCTION rl_vec rl_pow(rl_vec x, rl_vec y) {
    /* Every y beyond 2^32 acts alike, infinity too: it is even, and takes any |x| but 1 out of range. */
    y = rl_clamp(y, rl_splat(-0x1p32f), rl_splat(0x1p32f));

    /* The exponential magnifies an error in y log|x| up to a hundredfold, hence the extra bits. */
    rl_vec a = rl_abs(x), y_high = rl_upper_half(y);
    rl_vec log_low, log_high = rl_log_extended(a, &log_low);
    rl_vec result = rl_exp_of_sum(y_high * log_high, rl_fma(y - y_high, log_high, y * log_low));

    rl_ints extreme = (a == 0) | (a == RL_INFINITY), vanishes = (a == 0) ^ (y < 0);
    result = rl_select(extreme, rl_zero_where(vanishes, rl_splat(RL_INFINITY)), result);

    rl_ints whole = rl_round(y) == y, odd = whole & (2 * rl_round(0.5f * y) != y);
    result = rl_select(odd, rl_copysign(result, x), result);

    rl_ints undefined = (x != x) | (y != y) | ((x < 0) & ~extreme & ~whole);
    result = rl_select(undefined, rl_splat(RL_NAN), result);
    return rl_select((x == 1) | (y == 0), rl_splat(1), result);
}
