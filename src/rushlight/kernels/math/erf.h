/* The error function, its complement and GELU. */
#include "kernels/math/bits.h"
#include "kernels/math/exp.h"
#include "kernels/math/polynomial.h"

RL_FUNCTION rl_vec rl_erf(rl_vec x) {
    static const float erf_rest[] = {
        0.12837917f, -0.3761263f, 0.11283618f, -0.026855126f, 0.005190734f, -0.00080307614f, 7.920368e-05f
    };
    static const float log_erfc[] = {
        -1.8496056f, -2.6389627f, -0.8431724f, -0.041262165f, 0.00945244f, -0.0014806791f, 8.99248e-05f
    };
    rl_vec a = rl_min(rl_splat(4), rl_abs(x)); /* From 4 on, erf rounds to 1. */
    rl_vec near = rl_fma(a, RL_POLYNOMIAL(a * a, erf_rest), a);
    rl_vec far = 1 - rl_exp_flushed(RL_POLYNOMIAL(a - 1, log_erfc));
    return rl_copysign(rl_select(a < 1, near, far), x);
}

/* erfc(a) exp(a^2) (1 + 2a) is nearly constant, so one polynomial covers every a >= 0. */
RL_FUNCTION rl_vec rl_erfc(rl_vec x) {
    static const float scaled_erfc[] = {
        1.2769784f, -0.09276393f, -0.16603106f, 0.16405492f, -0.05420602f, -0.008059119f, 0.008634319f, 0.0013134503f,
        -0.001230568f, -0.0004002582f
    };
    rl_vec a = rl_min(rl_splat(10.5f), rl_abs(x)), high = rl_upper_half(a);
    rl_vec gaussian = rl_exp_of_sum(-high * high, (high - a) * (high + a));
    rl_vec tail = gaussian * (RL_POLYNOMIAL((a - 2) / (a + 2), scaled_erfc) / (1 + 2 * a));
    return rl_select(x < 0, 2 - tail, tail);
}

/* max(x, 0) - |x| P(Z > |x|), for a standard normal Z. The error is absolute: below 3e-7 max(1, |x|).
   The eighth root of that probability is smooth enough for a short polynomial, which saves an exponential. */
RL_INLINE rl_vec rl_gelu(rl_vec x) {
    static const float eighth_root[] = {
        0.9170041f, -0.09146074f, -0.031906307f, -0.00072868407f, 0.001577752f, -1.699508e-05f, -4.0677638e-05f,
        3.6612569e-06f
    };
    rl_vec a = rl_zero_where(rl_abs(x) > 5.5f, rl_abs(x)); /* Further out, the second term is below 1e-7. */
    rl_vec tail = RL_POLYNOMIAL(a, eighth_root);
    tail *= tail;
    tail *= tail;
    tail *= tail;
    return rl_fma(-a, tail, rl_max(rl_splat(0), x));
}
