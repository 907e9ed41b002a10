/* Factorizations of dense row-major matrices of doubles, in place. They suit the small matrices of geometry and
   filtering: nothing is blocked or vectorized. A unit of work is one matrix. */
#include "kernels/math/f64_basic.h"

/* y -= factor * x */
RL_INLINE void rl_f64_subtract_row(double *y, const rl_loose_double *x, double factor, rl_size count) {
    for (rl_size j = 0; j < count; j++) y[j] -= factor * x[j];
}

typedef struct {
    double *x;
    int32_t *pivots; /* the row, from 1, that each row is exchanged with */
    int32_t *info;   /* 0, or the place from 1 of the first pivot that is zero */
    rl_size rows, columns;
} rl_f64_lu_args;

/* Leaves U on and above the diagonal, and L below. */
RL_FUNCTION void rl_f64_lu(const rl_f64_lu_args *a, rl_size begin, rl_size end) {
    rl_size rows = a->rows, columns = a->columns, steps = rl_least(rows, columns);
    for (rl_size matrix = begin; matrix < end; matrix++) {
        double *x = a->x + matrix * rows * columns;
        a->info[matrix] = 0;
        for (rl_size k = 0; k < steps; k++) {
            double *top = x + k * columns, *best = top;
            for (double *row = top; row < x + rows * columns; row += columns) {
                if (rl_f64_abs(row[k]) > rl_f64_abs(best[k])) best = row;
            }
            a->pivots[matrix * steps + k] = (int32_t)((best - x) / columns + 1);
            for (rl_size j = 0; j < columns; j++) {
                double kept = top[j];
                top[j] = best[j], best[j] = kept;
            }
            if (top[k] == 0 && !a->info[matrix]) a->info[matrix] = (int32_t)(k + 1);
            for (double *row = top + columns; top[k] != 0 && row < x + rows * columns; row += columns) {
                row[k] /= top[k];
                rl_f64_subtract_row(row + k + 1, top + k + 1, row[k], columns - k - 1);
            }
        }
    }
}

typedef struct {
    const rl_loose_int64 *exchanges; /* each below `rows` */
    int64_t *order;
    rl_size rows, steps;
} rl_row_order_args;

/* Which row ends up in each place, after row k is exchanged with row exchanges[k] for each k in turn. */
RL_FUNCTION void rl_row_order(const rl_row_order_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(a->steps <= a->rows);
    for (rl_size matrix = begin; matrix < end; matrix++) {
        int64_t *order = a->order + matrix * a->rows;
        for (rl_size i = 0; i < a->rows; i++) order[i] = i;
        for (rl_size k = 0; k < a->steps; k++) {
            int64_t other = a->exchanges[matrix * a->steps + k], kept = order[k];
            if ((uint64_t)other < (uint64_t)a->rows) order[k] = order[other], order[other] = kept;
        }
    }
}

typedef struct {
    double *x;
    int32_t *info; /* 0, or the size of the first leading block that is not positive definite */
    rl_size rows;
} rl_f64_cholesky_args;

/* Reads the lower triangle, and leaves L there with zeros above. */
RL_FUNCTION void rl_f64_cholesky(const rl_f64_cholesky_args *a, rl_size begin, rl_size end) {
    rl_size n = a->rows;
    for (rl_size matrix = begin; matrix < end; matrix++) {
        double *x = a->x + matrix * n * n;
        a->info[matrix] = 0;
        for (rl_size i = 0; i < n; i++) {
            for (rl_size j = 0; j < n; j++) {
                double rest = x[i * n + j];
                for (rl_size k = 0; k < j && j <= i; k++) rest -= x[i * n + k] * x[j * n + k];
                if (j == i && !(rest > 0) && !a->info[matrix]) a->info[matrix] = (int32_t)(i + 1);
                x[i * n + j] = j < i ? rest / x[j * n + j] : j == i ? rl_f64_sqrt(rest) : 0;
            }
        }
    }
}

typedef struct {
    const rl_loose_double *lower;
    double *x;
    rl_size rows, columns, has_unit_diagonal;
} rl_f64_substitute_args;

/* Replaces x by the y for which lower * y = x. */
RL_FUNCTION void rl_f64_substitute(const rl_f64_substitute_args *a, rl_size begin, rl_size end) {
    rl_size n = a->rows, columns = a->columns;
    for (rl_size matrix = begin; matrix < end; matrix++) {
        const rl_loose_double *lower = a->lower + matrix * n * n;
        double *x = a->x + matrix * n * columns;
        for (rl_size i = 0; i < n; i++) {
            double *row = x + i * columns;
            for (rl_size k = 0; k < i; k++) rl_f64_subtract_row(row, x + k * columns, lower[i * n + k], columns);
            for (rl_size j = 0; j < columns && !a->has_unit_diagonal; j++) row[j] /= lower[i * n + i];
        }
    }
}

/* Takes tau v (v . y) from a column y of `count` elements. The first element of v counts as 1. */
RL_FUNCTION void rl_f64_reflect_column(
    const rl_loose_double *v, rl_size v_step, double tau, double *y, rl_size y_step, rl_size count
) {
    double along = y[0];
    for (rl_size i = 1; i < count; i++) along += v[i * v_step] * y[i * y_step];
    y[0] -= tau * along;
    for (rl_size i = 1; i < count; i++) y[i * y_step] -= tau * along * v[i * v_step];
}

typedef struct {
    double *x, *tau;
    rl_size rows, columns;
} rl_f64_qr_args;

/* Leaves R on and above the diagonal, and Householder's vectors below. The signs are LAPACK's. */
RL_FUNCTION void rl_f64_qr(const rl_f64_qr_args *a, rl_size begin, rl_size end) {
    rl_size rows = a->rows, columns = a->columns, steps = rl_least(rows, columns);
    for (rl_size matrix = begin; matrix < end; matrix++) {
        for (rl_size k = 0; k < steps; k++) {
            double *v = a->x + (matrix * rows + k) * columns + k, *tau = a->tau + matrix * steps + k, below = 0;
            for (rl_size i = 1; i < rows - k; i++) below = rl_f64_hypot(below, v[i * columns]);
            *tau = 0;
            if (below == 0) continue;
            double diagonal = rl_f64_hypot(below, v[0]) * (v[0] < 0 ? 1 : -1);
            for (rl_size i = 1; i < rows - k; i++) v[i * columns] /= v[0] - diagonal;
            *tau = (diagonal - v[0]) / diagonal;
            v[0] = diagonal;
            for (rl_size j = 1; j < columns - k; j++) rl_f64_reflect_column(v, columns, *tau, v + j, columns, rows - k);
        }
    }
}

typedef struct {
    const rl_loose_double *vectors, *tau; /* vectors[rows][steps], as rl_f64_qr leaves them */
    double *x;
    rl_size rows, columns, steps, is_transposed;
} rl_f64_reflect_args;

/* Replaces x by Q x, or by Q^T x. */
RL_FUNCTION void rl_f64_reflect(const rl_f64_reflect_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(a->steps <= a->rows);
    rl_size rows = a->rows, columns = a->columns, steps = a->steps;
    for (rl_size matrix = begin; matrix < end; matrix++) {
        for (rl_size step = 0; step < steps; step++) {
            rl_size k = a->is_transposed ? step : steps - 1 - step;
            const rl_loose_double *v = a->vectors + (matrix * rows + k) * steps + k;
            double tau = a->tau[matrix * steps + k], *x = a->x + (matrix * rows + k) * columns;
            for (rl_size j = 0; j < columns; j++) rl_f64_reflect_column(v, steps, tau, x + j, columns, rows - k);
        }
    }
}

RL_FUNCTION double rl_f64_dot(const double *x, const double *y, rl_size count) {
    double sum = 0;
    for (rl_size j = 0; j < count; j++) sum += x[j] * y[j];
    return sum;
}

/* Turns two rows in their plane until their first `measured` elements are orthogonal, and p's are the longer.
   Says whether it had to. */
RL_FUNCTION int rl_f64_rotate_apart(double *p, double *q, rl_size measured, rl_size count) {
    double pp = rl_f64_dot(p, p, measured), qq = rl_f64_dot(q, q, measured), pq = rl_f64_dot(p, q, measured);
    int is_skew = pq * pq > 1e-31 * pp * qq && pp > 1e-60 && qq > 1e-60;
    if (!is_skew && !(pp < qq)) return 0;
    double half_gap = rl_f64_abs(pp - qq) / 2, tangent = is_skew ? pq / (half_gap + rl_f64_hypot(half_gap, pq)) : 0;
    double cosine = 1 / rl_f64_hypot(1, tangent);
    for (rl_size j = 0; j < count; j++) {
        double longer = pp < qq ? q[j] : p[j], shorter = pp < qq ? p[j] : q[j];
        p[j] = cosine * (longer + tangent * shorter), q[j] = cosine * (shorter - tangent * longer);
    }
    return 1;
}

typedef struct {
    double *x;       /* with no element much above 1, so that no square overflows */
    double *lengths; /* of the rows' first `measured` elements: the singular values, largest first */
    rl_size rows, columns, measured;
} rl_f64_orthogonalize_args;

/* Jacobi's method: rotates pairs of rows until all are orthogonal. The columns after `measured` are carried along. */
RL_FUNCTION void rl_f64_orthogonalize(const rl_f64_orthogonalize_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(a->measured <= a->columns);
    rl_size rows = a->rows, columns = a->columns, measured = a->measured;
    for (rl_size matrix = begin; matrix < end; matrix++) {
        double *x = a->x + matrix * rows * columns;
        for (int sweep = 0, turned = 1; turned && sweep < 60; sweep++) {
            turned = 0;
            for (rl_size i = 0; i < rows; i++) {
                for (rl_size k = i + 1; k < rows; k++) {
                    turned |= rl_f64_rotate_apart(x + i * columns, x + k * columns, measured, columns);
                }
            }
        }
        for (rl_size i = 0; i < rows; i++) {
            a->lengths[matrix * rows + i] = rl_f64_sqrt(rl_f64_dot(x + i * columns, x + i * columns, measured));
        }
    }
}
