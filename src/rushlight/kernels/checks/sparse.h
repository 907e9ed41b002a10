/* What sparse products read and write. */
#include "shared/activation.h"
#include "sparse/panels.h"
#include "sparse/rows.h"

RL_INLINE int rl_are_below(const uint16_t *places, int64_t count, rl_size depth) {
    typedef uint16_t lanes __attribute__((vector_size(sizeof(rl_vec))));
    enum { LANES = sizeof(lanes) / sizeof *places };
    const uint16_t last = (uint16_t)rl_least(depth - 1, UINT16_MAX);
    lanes some, beyond = {0};
    int64_t at = 0;
    for (; at + LANES <= count; at += LANES) __builtin_memcpy(&some, places + at, sizeof some), beyond |= (lanes)(some > last);
    int any = 0;
    for (int lane = 0; lane < LANES; lane++) any |= beyond[lane];
    for (; at < count; at++) any |= places[at] > last;
    return !any;
}

/* The starts and places steer the kernel's reads. They must lie in the file, which cannot change, and are read here. */
RL_FUNCTION void rl_sparse_check(rl_machine *m, const rl_sparse_product *a, rl_size work, rl_size row_units) {
    RL_NEEDS(a->rows > 0 && a->columns > 0 && a->depth > 0 && work <= row_units * rl_blocks(a->columns, RL_COLUMN_BLOCK));
    RL_NEEDS(rl_region_of(m, &a->starts)->place == RL_IN_FILE && rl_region_of(m, &a->places)->place == RL_IN_FILE);
    RL_READS(a->starts, a->columns + 1);
    RL_NEEDS(!m->status && a->starts[0] == 0);
    for (rl_size j = 0; j < a->columns; j++) RL_NEEDS(a->starts[j] <= a->starts[j + 1] && a->starts[j + 1] % RL_SPARSE_RUN == 0);
    RL_READS(a->values, a->starts[a->columns]);
    RL_READS(a->places, a->starts[a->columns]);
    RL_NEEDS(!m->status && rl_are_below(a->places, a->starts[a->columns], a->depth));
    RL_WRITES(a->y, a->rows, a->y_step, a->columns);
    RL_MAY_READ(a->epilogue.residual, a->rows, a->y_step, a->columns);
    RL_MAY_READ(a->epilogue.bias, a->columns);
    rl_activation_check(m, &a->epilogue);
}

RL_FUNCTION void rl_sparse_rows_check(rl_machine *m, const rl_sparse_rows_args *args, rl_size work) {
    const rl_sparse_product *a = &args->product;
    RL_READS(a->x, a->rows, a->x_step, a->depth);
    rl_sparse_check(m, a, work, a->rows);
}

RL_FUNCTION void rl_sparse_panels_check(rl_machine *m, const rl_sparse_panels_args *args, rl_size work) {
    const rl_sparse_product *a = &args->product;
    RL_READS(a->x, rl_blocks(a->rows, RL_PANEL) * RL_PANEL * a->depth);
    rl_sparse_check(m, a, work, rl_blocks(a->rows, RL_PANEL));
}

RL_FUNCTION void rl_sparse_pack_check(rl_machine *m, const rl_sparse_pack_args *a, rl_size work) {
    RL_NEEDS(a->depth > 0 && work <= rl_blocks(a->rows, RL_PANEL));
    RL_READS(a->x, a->rows, a->x_step, a->depth);
    RL_WRITES(a->y, work * RL_PANEL * a->depth);
}
