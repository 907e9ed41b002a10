/* What the factorizations read and write. All is dense, and a unit of work is one matrix. */
#include "kernels/linear_algebra/linear_algebra.h"
#include "kernels/linear_algebra/matrix_exp.h"
#include "runtime/c/extents.h"

/* The loops over `work` matrices. */
#define RL_MATRICES(rows, columns) work, rl_wide(rows) * (columns), rows, columns, columns

RL_FUNCTION void rl_f64_lu_check(rl_machine *m, const rl_f64_lu_args *a, rl_size work) {
    RL_WRITES(a->x, RL_MATRICES(a->rows, a->columns));
    RL_WRITES(a->pivots, rl_wide(work) * rl_least(a->rows, a->columns));
    RL_WRITES(a->info, work);
}

RL_FUNCTION void rl_row_order_check(rl_machine *m, const rl_row_order_args *a, rl_size work) {
    RL_NEEDS(a->steps <= a->rows);
    RL_READS(a->exchanges, rl_wide(work) * a->steps);
    RL_WRITES(a->order, rl_wide(work) * a->rows);
}

RL_FUNCTION void rl_f64_cholesky_check(rl_machine *m, const rl_f64_cholesky_args *a, rl_size work) {
    RL_WRITES(a->x, RL_MATRICES(a->rows, a->rows));
    RL_WRITES(a->info, work);
}

RL_FUNCTION void rl_f64_substitute_check(rl_machine *m, const rl_f64_substitute_args *a, rl_size work) {
    RL_READS(a->lower, RL_MATRICES(a->rows, a->rows));
    RL_WRITES(a->x, RL_MATRICES(a->rows, a->columns));
}

RL_FUNCTION void rl_f64_qr_check(rl_machine *m, const rl_f64_qr_args *a, rl_size work) {
    RL_WRITES(a->x, RL_MATRICES(a->rows, a->columns));
    RL_WRITES(a->tau, rl_wide(work) * rl_least(a->rows, a->columns));
}

RL_FUNCTION void rl_f64_reflect_check(rl_machine *m, const rl_f64_reflect_args *a, rl_size work) {
    RL_NEEDS(a->steps <= a->rows);
    RL_READS(a->vectors, RL_MATRICES(a->rows, a->steps));
    RL_READS(a->tau, rl_wide(work) * a->steps);
    RL_WRITES(a->x, RL_MATRICES(a->rows, a->columns));
}

RL_FUNCTION void rl_f64_orthogonalize_check(rl_machine *m, const rl_f64_orthogonalize_args *a, rl_size work) {
    RL_NEEDS(a->measured <= a->columns);
    RL_WRITES(a->x, RL_MATRICES(a->rows, a->columns));
    RL_WRITES(a->lengths, rl_wide(work) * a->rows);
}

RL_FUNCTION void rl_f64_matrix_exp_check(rl_machine *m, const rl_f64_matrix_exp_args *a, rl_size work) {
    RL_WRITES(a->x, RL_MATRICES(a->rows, a->rows));
    RL_WRITES(a->scratch, rl_times(2 * rl_wide(a->rows), a->rows));
}
