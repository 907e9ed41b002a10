/* The classical orthogonal polynomials, by their recurrences. A degree is rounded towards zero. */
#include "kernels/math/f64_trig.h"

enum { RL_CHEBYSHEV, RL_HERMITE_H, RL_HERMITE_HE, RL_LAGUERRE, RL_LEGENDRE };

/* `first` is the polynomial of degree 1. A negative degree gives 0, as it does in PyTorch. */
RL_FUNCTION double rl_f64_orthogonal(int family, double x, double degree, double first) {
    if (!(degree >= 1 && degree < 0x1p63)) return degree > -1 && degree < 1;
    double previous = 1, value = first;
    for (double k = 1; k + 1 <= degree && value == value; k++) {
        double next = family == RL_CHEBYSHEV    ? 2 * x * value - previous
                      : family == RL_HERMITE_H  ? 2 * x * value - 2 * k * previous
                      : family == RL_HERMITE_HE ? x * value - k * previous
                      : family == RL_LAGUERRE   ? ((2 * k + 1 - x) * value - k * previous) / (k + 1)
                                                : ((2 * k + 1) * x * value - k * previous) / (k + 1);
        previous = value, value = next;
    }
    return value;
}

/* Within [-1, 1] there is a closed form, which takes no longer for a high degree. */
RL_FUNCTION double rl_f64_chebyshev(double x, double degree, double first) {
    int is_closed = degree > 64 && degree < 0x1p63 && rl_f64_abs(x) <= 1;
    if (!is_closed) return rl_f64_orthogonal(RL_CHEBYSHEV, x, degree, first);
    double n = rl_f64_trunc(degree), angle = rl_f64_acos(rl_f64_abs(x)), side = rl_f64_copysign(1, x);
    double second_kind = angle == 0 ? n : rl_f64_sin(n * angle) / rl_f64_sin(angle);
    return rl_f64_pow(side, n) * (rl_f64_cos(n * angle) + side * (first - x) * second_kind);
}

RL_INLINE double rl_f64_hermite_h(double x, double n) { return rl_f64_orthogonal(RL_HERMITE_H, x, n, 2 * x); }
RL_INLINE double rl_f64_hermite_he(double x, double n) { return rl_f64_orthogonal(RL_HERMITE_HE, x, n, x); }
RL_INLINE double rl_f64_laguerre(double x, double n) { return rl_f64_orthogonal(RL_LAGUERRE, x, n, 1 - x); }
RL_INLINE double rl_f64_legendre(double x, double n) { return rl_f64_orthogonal(RL_LEGENDRE, x, n, x); }
