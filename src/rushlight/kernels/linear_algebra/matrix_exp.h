/* The exponential of square row-major matrices of doubles, in place. A unit of work is one matrix. */
#include "kernels/math/f64_basic.h"

#define RL_EXP_TERMS 16 /* For a norm of 1/2, the next term is below the rounding error. */

typedef struct {
    double *x, *scratch; /* scratch holds two matrices */
    rl_size rows;
} rl_f64_matrix_exp_args;

/* y = left * y * factor + diagonal * I. `left` may be y. */
RL_FUNCTION void rl_f64_multiply_into(
    double *y, const double *left, double factor, double diagonal, double *product, rl_size n
) {
    for (rl_size i = 0; i < n * n; i++) {
        product[i] = 0;
        for (rl_size k = 0; k < n; k++) product[i] += left[i / n * n + k] * y[k * n + i % n];
    }
    for (rl_size i = 0; i < n * n; i++) y[i] = product[i] * factor + (i % (n + 1) ? 0 : diagonal);
}

/* Halves the matrix until Taylor's series converges quickly, then squares the sum as many times. */
RL_FUNCTION void rl_f64_matrix_exp(const rl_f64_matrix_exp_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(a->rows >= 0);
    rl_size n = a->rows;
    double *small = a->scratch, *product = small + n * n;
    for (rl_size matrix = begin; matrix < end; matrix++) {
        double *x = a->x + matrix * n * n, norm = 0, scale = 1;
        int halvings = 0;
        for (rl_size i = 0; i < n * n; i++) norm += rl_f64_abs(x[i]);
        for (; norm * scale > 0.5; halvings++) scale /= 2; /* An infinite norm ends as NaN, when the scale is 0. */
        for (rl_size i = 0; i < n * n; i++) small[i] = x[i] * scale, x[i] = i % (n + 1) == 0;
        for (int term = RL_EXP_TERMS; term > 0; term--) rl_f64_multiply_into(x, small, 1.0 / term, 1, product, n);
        while (halvings--) rl_f64_multiply_into(x, x, 1, 0, product, n);
    }
}
