/* Bessel functions of orders 0 and 1, and Airy's, which is one of order 1/3. */
#include "kernels/math/f64_trig.h"

#define RL_F64_FAR 25 /* From here on, Hankel's asymptotic series reach every digit. */

/* Hankel's series in 1 / x, as its even and its odd terms. For J and Y, every other one of each is negated. */
RL_FUNCTION double rl_f64_hankel(double order, double x, int oscillates, double *odd) {
    double even = 1, term = 1;
    *odd = 0;
    for (int k = 1; k < 28; k++) {
        term *= (4 * order * order - (2 * k - 1) * (2 * k - 1)) / (8 * k * x);
        *(k & 1 ? odd : &even) += oscillates && k & 2 ? -term : term;
    }
    return even;
}

/* J(x) cos(shift) + Y(x) sin(shift), for a large x. */
RL_FUNCTION double rl_f64_bessel_far(double order, double x, double shift) {
    double odd, even = rl_f64_hankel(order, x, 1, &odd), phase = (order + 0.5) * (RL_F64_PI / 2) + shift;
    /* The phase is not subtracted from x, which may have no digits to spare. */
    double c = rl_f64_cos(phase), s = rl_f64_sin(phase);
    double wave = (even * c + odd * s) * rl_f64_cos(x) + (even * s - odd * c) * rl_f64_sin(x);
    return wave * rl_f64_sqrt(2 / RL_F64_PI / x);
}

/* J or Y, for x >= 0. The recurrence runs down from an order where J is negligible, J0 + 2 J2 + 2 J4 + ... = 1
   gives the scale, and Neumann's series give Y from the same terms. */
RL_FUNCTION double rl_f64_bessel(int order, int is_y, double x) {
    if (!(x < RL_F64_FAR)) return rl_f64_bessel_far(order, x, is_y * (RL_F64_PI / 2));
    if (x < 0) return RL_NAN;
    double j0 = 1, j1 = x / 2, rest0 = 0, rest1 = 0, scale = 1;
    if (x > 1e-9) {
        j0 = 1e-150, j1 = 0, scale = 0;
        for (int k = 12 + (int)x; k > 0; k--) { /* j0 and j1 hold orders 2k and 2k + 1. */
            double sign = k & 1 ? -1 : 1;
            scale += 2 * j0;
            rest0 += sign * j0 / k;
            rest1 += sign * (2 * k + 1) * j1 / (k * (k + 1));
            j1 = 4 * k / x * j0 - j1;
            j0 = (4 * k - 2) / x * j1 - j0;
        }
        scale += j0;
    }
    if (!is_y) return (order ? j1 : j0) / scale;
    if (x == 0) return -RL_INFINITY;
    double log_term = rl_f64_log(x) - 0.11593151565841245; /* log(x / 2) plus Euler's constant */
    return 2 / RL_F64_PI * (order ? (log_term - 1) * j1 - j0 / x - rest1 : log_term * j0 - 2 * rest0) / scale;
}

RL_INLINE double rl_f64_bessel_j0(double x) { return rl_f64_bessel(0, 0, rl_f64_abs(x)); }
RL_INLINE double rl_f64_bessel_j1(double x) { return rl_f64_bessel(1, 0, rl_f64_abs(x)) * rl_f64_copysign(1, x); }
RL_INLINE double rl_f64_bessel_y0(double x) { return rl_f64_bessel(0, 1, x); }
RL_INLINE double rl_f64_bessel_y1(double x) { return rl_f64_bessel(1, 1, x); }

/* exp(-x) I(x), for x >= 0. */
RL_FUNCTION double rl_f64_scaled_i(int order, double x) {
    if (!(x < RL_F64_FAR)) {
        double odd, even = rl_f64_hankel(order, x, 0, &odd);
        return (even - odd) * rl_f64_sqrt(0.5 / RL_F64_PI) / rl_f64_sqrt(x);
    }
    double sum = 1;
    for (int k = 15 + (int)(1.2 * x); k > 0; k--) sum = 1 + sum * x * x / (4 * k * (k + order));
    return (order ? sum * x / 2 : sum) * rl_f64_exp(-x);
}

RL_INLINE double rl_f64_i0e(double x) { return rl_f64_scaled_i(0, rl_f64_abs(x)); }
RL_INLINE double rl_f64_i1e(double x) { return rl_f64_copysign(rl_f64_scaled_i(1, rl_f64_abs(x)), x); }

/* exp(x) K(x), the integral of exp(x - x cosh t) cosh(order t), on which the trapezoid rule converges very fast. */
RL_FUNCTION double rl_f64_scaled_k(double order, double x) {
    if (!(x > 0)) return x == 0 ? RL_INFINITY : RL_NAN;
    if (x >= RL_F64_FAR) {
        double odd, even = rl_f64_hankel(order, x, 0, &odd);
        return (even + odd) * rl_f64_sqrt(RL_F64_PI / 2 / x);
    }
    double sum = 0.5;
    for (double t = 0.125, fall = 0; fall < 45; t += 0.125) {
        double half = rl_f64_sinh(t / 2);
        fall = 2 * x * half * half;
        sum += rl_f64_exp(order * t - fall) * (0.5 + 0.5 * rl_f64_exp(-2 * order * t));
    }
    return 0.125 * sum;
}

RL_INLINE double rl_f64_k0e(double x) { return rl_f64_scaled_k(0, x); }
RL_INLINE double rl_f64_k1e(double x) { return rl_f64_scaled_k(1, x); }

RL_FUNCTION double rl_f64_airy_ai(double x) {
    double a = rl_f64_abs(x), zeta = a * rl_f64_sqrt(a) * (2 / 3.0);
    if (!(a < RL_INFINITY)) return RL_NAN;
    if (x > 1) return rl_f64_sqrt(a / 3) / RL_F64_PI * rl_f64_scaled_k(1 / 3.0, zeta) * rl_f64_exp(-zeta);
    if (x < -7) return rl_f64_sqrt(a / 3) * rl_f64_bessel_far(1 / 3.0, zeta, -RL_F64_PI / 6);
    double even = 1, odd = 1;
    for (int n = 90; n > 0; n -= 3) {
        even = 1 + even * x * x * x / (n * (n - 1));
        odd = 1 + odd * x * x * x / (n * (n + 1));
    }
    return 0.3550280538878172 * even - 0.2588194037928068 * x * odd;
}
