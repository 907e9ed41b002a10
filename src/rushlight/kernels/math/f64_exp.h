/* Exponentials, logarithms and powers of doubles. */
#include "kernels/math/f64_basic.h"

/* ln 2 in two pieces. The first has 24 bits, so an exponent times it is exact. */
#define RL_F64_LN2_HIGH 0x1.62e42ep-1
#define RL_F64_LN2_LOW 5.7699990475432854e-08

/* z / first! + z^2 / (first + step)! + ..., as far as 18!. It serves e^x, sin and cos for |x| <= pi / 4. */
RL_FUNCTION double rl_f64_factorial_series(double z, int first, int step) {
    static const double inverse_factorials[] = {
        1, 1, 1 / 2.0, 1 / 6.0, 1 / 24.0, 1 / 120.0, 1 / 720.0, 1 / 5040.0, 1 / 40320.0, 1 / 362880.0, 1 / 3628800.0,
        1 / 39916800.0, 1 / 479001600.0, 1 / 6227020800.0, 1 / 87178291200.0, 1 / 1307674368000.0,
        1 / 20922789888000.0, 1 / 355687428096000.0, 1 / 6402373705728000.0
    };
    double sum = 0;
    for (int n = 18 - (18 - first) % step; n >= first; n -= step) sum = z * (inverse_factorials[n] + sum);
    return sum;
}

/* z / first + z^2 / (first + 2) + ..., as far as 1 / last. It serves atan and atanh. */
RL_FUNCTION double rl_f64_odd_series(double z, int first, int last) {
    double sum = 0;
    for (int n = last; n >= first; n -= 2) sum = z * (1.0 / n + sum);
    return sum;
}

/* exp(large + small), without the error of rounding the sum. */
RL_FUNCTION double rl_f64_exp_of_sum(double large, double small) {
    double x = large + small;
    if (!(rl_f64_abs(x) < 750)) return x < 0 ? 0 : x * RL_INFINITY;
    int n = (int)rl_f64_round(x * 1.4426950408889634);
    double r = (large - n * RL_F64_LN2_HIGH) + (small - n * RL_F64_LN2_LOW);
    /* 2^n may be no normal double, so it comes as two factors. */
    return (1 + rl_f64_factorial_series(r, 1, 1)) * rl_f64_power_of_two(n / 2) * rl_f64_power_of_two(n - n / 2);
}

RL_INLINE double rl_f64_exp(double x) { return rl_f64_exp_of_sum(x, 0); }

RL_FUNCTION double rl_f64_expm1(double x) {
    return rl_f64_abs(x) < 0.75 ? rl_f64_factorial_series(x, 1, 1) : rl_f64_exp(x) - 1;
}

RL_FUNCTION double rl_f64_sigmoid(double x) {
    double e = rl_f64_exp(-rl_f64_abs(x));
    return (x < 0 ? e : 1) / (1 + e);
}

RL_FUNCTION double rl_f64_tanh(double x) {
    double e = rl_f64_expm1(-2 * rl_f64_abs(x));
    return rl_f64_copysign(e / (e + 2), x);
}

RL_FUNCTION double rl_f64_cosh(double x) {
    double half = rl_f64_exp_of_sum(rl_f64_abs(x), -(RL_F64_LN2_HIGH + RL_F64_LN2_LOW));
    return x == 0 ? 1 : half + 0.25 / half;
}

RL_FUNCTION double rl_f64_sinh(double x) {
    double a = rl_f64_abs(x), e = rl_f64_expm1(a);
    return rl_f64_copysign(a > 20 ? rl_f64_cosh(a) : 0.5 * (e + e / (e + 1)), x);
}

/* log(x) to about 60 bits, for a positive finite x. Returns the first 26 and sets *low to the rest.
   With x = 2^n (1 + f) and 1 + f between sqrt(1/2) and sqrt(2), log(1 + f) = 2 atanh(s), where s = f / (2 + f). */
RL_FUNCTION double rl_f64_log_extended(double x, double *low) {
    const uint64_t sqrt_half = 0x3fe6a09e667f3bcdu;
    int denormal = x < 0x1p-1022;
    uint64_t offset = rl_f64_bits(denormal ? x * 0x1p52 : x) - sqrt_half;
    double n = (int)((int64_t)offset >> 52) - 52 * denormal;
    double f = rl_f64_from_bits((offset << 12 >> 12) + sqrt_half) - 1, s = f / (2 + f);
    double f_high = rl_f64_upper_half(f), s_high = rl_f64_upper_half(s);
    double s_low = ((f - 2 * s_high) - s_high * f_high - s_high * (f - f_high)) / (2 + f);
    double small = 2 * (s * rl_f64_odd_series(s * s, 3, 25) + s_low) + n * RL_F64_LN2_LOW;
    double high = rl_f64_upper_half(n * RL_F64_LN2_HIGH + 2 * s_high + small);
    *low = (n * RL_F64_LN2_HIGH - high) + 2 * s_high + small;
    return high;
}

RL_FUNCTION double rl_f64_log(double x) {
    if (!(x > 0 && x < RL_INFINITY)) return x == 0 ? -RL_INFINITY : x < 0 ? RL_NAN : x;
    double low, high = rl_f64_log_extended(x, &low);
    return high + low;
}

RL_FUNCTION double rl_f64_log1p(double x) {
    /* What rounding takes from 1 + x comes back through the slope of the logarithm. */
    double sum = 1 + x, correction = (x - (sum - 1)) / sum;
    return rl_f64_copysign(rl_f64_log(sum) + (correction == correction ? correction : 0), x);
}

RL_FUNCTION double rl_f64_logaddexp(double a, double b) {
    return (a > b ? a : b) + rl_f64_log1p(a == b ? 1 : rl_f64_exp(-rl_f64_abs(a - b)));
}

RL_FUNCTION double rl_f64_pow(double x, double y) {
    if (x == 1 || y == 0) return 1;
    if (x != x || y != y) return RL_NAN;
    /* Every y beyond 2^64 acts alike, infinity too: it is even, and takes any |x| but 1 out of range. */
    y = rl_f64_abs(y) > 0x1p64 ? rl_f64_copysign(0x1p64, y) : y;
    int whole = rl_f64_round(y) == y, odd = whole && 2 * rl_f64_round(0.5 * y) != y;
    double a = rl_f64_abs(x), result = (a == 0) != (y < 0) ? 0 : RL_INFINITY;
    if (a > 0 && a < RL_INFINITY) {
        if (x < 0 && !whole) return RL_NAN;
        double log_low, log_high = rl_f64_log_extended(a, &log_low), y_high = rl_f64_upper_half(y);
        result = rl_f64_exp_of_sum(y_high * log_high, (y - y_high) * log_high + y * log_low);
    }
    /* A whole power of a whole number is whole, and programs count on that when they convert it. */
    if (whole && y > 0 && rl_f64_round(a) == a) result = rl_f64_round(result);
    return odd ? rl_f64_copysign(result, x) : result;
}
