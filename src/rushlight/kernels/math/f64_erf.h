/* The error function of doubles, its relatives and their inverses. */
#include "kernels/math/f64_exp.h"

#define RL_F64_SQRT_PI 1.772453850905516
#define RL_F64_SQRT_2 1.4142135623730951

/* exp(sign x^2), without the error of rounding the square. */
RL_FUNCTION double rl_f64_exp_of_square(double x, double sign) {
    if (rl_f64_abs(x) > 30) return sign < 0 ? 0 : RL_INFINITY;
    double high = rl_f64_upper_half(x);
    return rl_f64_exp_of_sum(sign * high * high, sign * (x - high) * (x + high));
}

/* For |x| <= 1. */
RL_FUNCTION double rl_f64_erf_near(double x) {
    double sum = 0;
    for (int n = 20; n > 0; n--) sum = -x * x / n * (1.0 / (2 * n + 1) + sum);
    return (x + x * sum) * (2 / RL_F64_SQRT_PI);
}

/* exp(x^2) erfc(x) for x >= 1/2. It is an integral of exp(-t^2) / (t^2 + x^2), for which the trapezoid rule with
   a step of 1/2 is good to 1e-17, once the pole is allowed for. */
RL_FUNCTION double rl_f64_erfcx_far(double x) {
    double sum = 0.5, weight = 1, ratio = 0.7788007830714049; /* exp(-1/4) */
    for (int k = 1; k < 14; k++, ratio *= 0.6065306597126334) {
        weight *= ratio;
        sum += weight / (1 + k * k / (4 * x * x));
    }
    double pole = x < 2 * RL_F64_PI ? 2 * rl_f64_exp(x * x) / rl_f64_expm1(4 * RL_F64_PI * x) : 0;
    return sum / RL_F64_PI / x - pole;
}

RL_FUNCTION double rl_f64_erfc(double x) {
    if (rl_f64_abs(x) < 0.5) return 1 - rl_f64_erf_near(x);
    double tail = rl_f64_exp_of_square(x, -1) * rl_f64_erfcx_far(rl_f64_abs(x));
    return x < 0 ? 2 - tail : tail;
}

RL_FUNCTION double rl_f64_erf(double x) {
    double a = rl_f64_abs(x);
    return rl_f64_copysign(a < 1 ? rl_f64_erf_near(a) : 1 - rl_f64_erfc(a), x);
}

RL_FUNCTION double rl_f64_erfcx(double x) {
    return x >= 0.5 ? rl_f64_erfcx_far(x) : rl_f64_exp_of_square(x, 1) * rl_f64_erfc(x);
}

RL_FUNCTION double rl_f64_gelu(double x) { return 0.5 * x * rl_f64_erfc(-x / RL_F64_SQRT_2); }

RL_FUNCTION double rl_f64_log_ndtr(double x) {
    double t = x / RL_F64_SQRT_2;
    return x < -1 ? rl_f64_log(0.5 * rl_f64_erfcx(-t)) - t * t : rl_f64_log1p(-0.5 * rl_f64_erfc(t));
}

/* The x >= 0 for which erf(x) = p and erfc(x) = q. The smaller of the two has the digits, so Newton's method runs on
   erf near 0, and on the logarithm of erfc in the tail. */
RL_FUNCTION double rl_f64_erf_root(double p, double q) {
    if (!(q > 0)) return q == 0 ? RL_INFINITY : RL_NAN;
    double log_q = rl_f64_log(q), x = p < 0.5 ? p * (RL_F64_SQRT_PI / 2) : rl_f64_sqrt(-log_q - 0.4);
    for (int step = 0; step < 5; step++) {
        double scaled = p < 0.5 ? rl_f64_exp(x * x) : rl_f64_erfcx(x);
        double miss = p < 0.5 ? p - rl_f64_erf_near(x) : rl_f64_log(scaled) - x * x - log_q;
        x += miss * scaled * (RL_F64_SQRT_PI / 2);
    }
    return x;
}

RL_FUNCTION double rl_f64_erfinv(double x) {
    return rl_f64_copysign(rl_f64_erf_root(rl_f64_abs(x), 1 - rl_f64_abs(x)), x);
}

RL_FUNCTION double rl_f64_ndtri(double p) {
    double root = rl_f64_erf_root(rl_f64_abs(2 * p - 1), 2 * (p < 0.5 ? p : 1 - p));
    return rl_f64_copysign(RL_F64_SQRT_2 * root, p - 0.5);
}
