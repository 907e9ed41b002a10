/* Polynomials by Horner's rule. Their tables start with the constant and come from tools/fit_polynomials.py. */

/* Takes up to 17 coefficients. */
RL_INLINE rl_vec rl_horner(rl_vec x, const float *coefficients, int count) {
    rl_vec sum = rl_splat(coefficients[count - 1]);
    /* Clang 14 leaves a loop behind unless its bounds are constant before inlining. */
    RL_UNROLL for (int power = 15; power >= 0; power--) {
        if (power < count - 1) sum = rl_fma(sum, x, rl_splat(coefficients[power]));
    }
    return sum;
}

#define RL_POLYNOMIAL(x, table) rl_horner(x, table, (int)(sizeof table / sizeof *table))
