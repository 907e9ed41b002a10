/* The gamma function's relatives. Each steps its argument up by ones, to where an asymptotic series is accurate. */
#include "kernels/math/f64_erf.h"
#include "kernels/math/f64_trig.h"

#define RL_F64_ASYMPTOTIC 12
#define RL_F64_BERNOULLIS 8

/* B(2k), for k from 1. */
RL_FUNCTION double rl_f64_bernoulli(int k) {
    static const double numbers[RL_F64_BERNOULLIS] = {
        1 / 6.0, -1 / 30.0, 1 / 42.0, -1 / 30.0, 5 / 66.0, -691 / 2730.0, 7 / 6.0, -3617 / 510.0
    };
    return numbers[k - 1];
}

/* An angle with the tangent of pi x, and its sine but for the sign. It keeps its digits near a whole x. */
RL_INLINE double rl_f64_past_whole(double x) { return RL_F64_PI * (x - rl_f64_round(x)); }

/* What Stirling's formula leaves out of lgamma(x). */
RL_FUNCTION double rl_f64_stirling_rest(double x) {
    double sum = 0;
    for (int k = RL_F64_BERNOULLIS; k; k--) sum = sum / (x * x) + rl_f64_bernoulli(k) / (2 * k * (2 * k - 1));
    return sum / x + 0.9189385332046728; /* log(2 pi) / 2 */
}

RL_FUNCTION double rl_f64_lgamma(double x) {
    if (rl_f64_abs(x) == RL_INFINITY) return RL_INFINITY;
    if (x == 1 || x == 2) return 0;
    double y = x < 0 ? 1 - x : x, steps = 1;
    for (; y < RL_F64_ASYMPTOTIC; y++) steps *= y;
    double result = (y - 0.5) * rl_f64_log(y) - y + rl_f64_stirling_rest(y) - rl_f64_log(steps);
    if (x >= 0) return result;
    return rl_f64_log(RL_F64_PI) - rl_f64_log(rl_f64_abs(rl_f64_sin(rl_f64_past_whole(x)))) - result;
}

RL_FUNCTION double rl_f64_digamma(double x) {
    if (x == 0) return -1 / x;
    if (x < 0 && rl_f64_round(x) == x) return RL_NAN;
    double y = x < 0 ? 1 - x : x, sum = 0;
    double result = x < 0 ? -RL_F64_PI / rl_f64_tan(rl_f64_past_whole(x)) : 0;
    for (; y < RL_F64_ASYMPTOTIC; y++) result -= 1 / y;
    for (int k = RL_F64_BERNOULLIS; k; k--) sum = (sum + rl_f64_bernoulli(k) / (2 * k)) / (y * y);
    return result + (rl_f64_log(y) - 0.5 / y - sum);
}

/* Hurwitz's zeta function, the sum of (q + n)^-s over n >= 0, by the Euler-Maclaurin formula. */
RL_FUNCTION double rl_f64_zeta(double s, double q) {
    if (s <= 1) return s == 1 ? RL_INFINITY : RL_NAN;
    if (q <= 0 && rl_f64_round(q) == q) return RL_INFINITY;
    if (s != s || q != q || (q < 0 && rl_f64_round(s) != s)) return RL_NAN;
    double sum = 0;
    if (q < -0x1p16) { /* The terms left out are too small to count, or too many. */
        double nearer = q - rl_f64_round(q) - 0x1p16, middle = rl_f64_pow(nearer - 0.5, 1 - s);
        sum = (rl_f64_pow(q - 0.5, 1 - s) - middle) / (s - 1), q = nearer;
    }
    for (; q < RL_F64_ASYMPTOTIC + 2 * s; q++) {
        double term = rl_f64_pow(q, -s), before = sum;
        sum += term;
        if (q > 0 && !(rl_f64_abs(sum - before) > 0)) return sum;
        if (q + 1 == q) return sum;
    }
    double power = rl_f64_pow(q, -s), factor = s / (2 * q) * power;
    sum += rl_f64_pow(q, 1 - s) / (s - 1) + 0.5 * power;
    for (int k = 1; k <= RL_F64_BERNOULLIS; k++) {
        sum += rl_f64_bernoulli(k) * factor;
        factor *= (s + 2 * k - 1) / q * (s + 2 * k) / q / ((2 * k + 1) * (2 * k + 2));
    }
    return sum;
}

/* x^a e^-x / gamma(a). For a large a the logarithms would cancel, so they are taken around x = a. */
RL_FUNCTION double rl_f64_gamma_density(double a, double x) {
    if (a < RL_F64_ASYMPTOTIC) return rl_f64_exp(a * rl_f64_log(x) - x - rl_f64_lgamma(a));
    double excess = (x - a) / a, log_ratio = excess < -0.5 ? rl_f64_log(x / a) : rl_f64_log1p(excess);
    return rl_f64_sqrt(a) * rl_f64_exp(a * (log_ratio - excess) - rl_f64_stirling_rest(a));
}

/* The share of gamma(a)'s integral that lies below x, or above it. */
RL_FUNCTION double rl_f64_gamma_share(double a, double x, int above) {
    if (!(a >= 0 && x >= 0) || (a == x && (a == 0 || a == RL_INFINITY))) return RL_NAN;
    if (a == 0 || x == RL_INFINITY) return !above;
    if (x == 0 || a == RL_INFINITY) return above;
    if (a > 1e9) { /* The series would take too long, and the cube root of x is as good as normal. */
        double z = (rl_f64_expm1(rl_f64_log1p((x - a) / a) / 3) + 1 / (9 * a)) * rl_f64_sqrt(4.5 * a);
        return 0.5 * rl_f64_erfc(above ? z : -z);
    }
    int is_series = x < a + 1; /* The series gives the share below, and a continued fraction the share above. */
    double sum = 0;
    for (int n = 100 + (int)(10 * rl_f64_sqrt(a)); n > 0; n--) {
        sum = is_series ? x / (a + n) * (1 + sum) : n * (a - n) / (x - a + 2 * n + 1 + sum);
    }
    double share = rl_f64_gamma_density(a, x) * (is_series ? 1 + sum : 1) / (is_series ? a : x - a + 1 + sum);
    return is_series == above ? 1 - share : share;
}

RL_INLINE double rl_f64_igamma(double a, double x) { return rl_f64_gamma_share(a, x, 0); }
RL_INLINE double rl_f64_igammac(double a, double x) { return rl_f64_gamma_share(a, x, 1); }
