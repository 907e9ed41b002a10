/* What sparse products read and write. */
#include "kernels/sparse/panels.h"
#include "kernels/sparse/rows.h"
#include "runtime/c/activation.h"

RL_INLINE int rl_are_below(const uint16_t *places, int64_t count, rl_size depth) {
    typedef uint16_t lanes __attribute__((vector_size(sizeof(rl_vec))));
    enum { LANES = sizeof(lanes) / sizeof *places };
    const uint16_t last = (uint16_t)rl_least(depth - 1, UINT16_MAX);
    lanes some, beyond = {0};
    int64_t at = 0;
    for (; at + LANES <= count; at += LANES) {
        __builtin_memcpy(&some, places + at, sizeof some);
        beyond |= (lanes)(some > last);
    }
    int any = 0;
    for (int lane = 0; lane < LANES; lane++) any |= beyond[lane];
    for (; at < count; at++) any |= places[at] > last;
    return !any;
}

/* Each block's are its own columns, once each. */
RL_INLINE int rl_are_owners(const uint8_t *owners, int64_t count) {
    uint64_t seen = 0;
    for (int64_t j = 0; j < count; j++) {
        int64_t place = j % RL_COLUMN_BLOCK;
        if (!place) seen = 0;
        if (owners[j] >= rl_least(count - (j - place), RL_COLUMN_BLOCK) || seen >> owners[j] & 1) return 0;
        seen |= (uint64_t)1 << owners[j];
    }
    return 1;
}

/* Three arrays steer the kernel's addresses. They must lie in the file, which cannot change, and are read here. */
RL_FUNCTION void rl_sparse_check(rl_machine *m, const rl_sparse_product *a, rl_size work, rl_size row_units) {
    RL_NEEDS(a->rows > 0 && a->columns > 0 && a->depth > 0);
    RL_NEEDS(work <= rl_wide(row_units) * rl_blocks(a->columns, RL_COLUMN_BLOCK));
    RL_NEEDS(rl_is_in_file(m, &a->starts) && rl_is_in_file(m, &a->places) && rl_is_in_file(m, &a->owners));
    const rl_size slices = rl_blocks(a->columns, RL_SLICE);
    RL_READS(a->starts, slices + 1);
    RL_READS(a->owners, rl_wide(slices) * RL_SLICE);
    RL_NEEDS(!m->status && a->starts[0] == 0 && rl_are_owners(a->owners, rl_wide(slices) * RL_SLICE));
    for (rl_size i = 1; i <= slices; i++) RL_NEEDS(a->starts[i - 1] <= a->starts[i] && a->starts[i] % RL_SLICE == 0);
    RL_READS(a->values, a->starts[slices]);
    RL_READS(a->places, a->starts[slices]);
    RL_NEEDS(!m->status && rl_are_below(a->places, a->starts[slices], a->depth));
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
    RL_READS(a->x, rl_wide(rl_blocks(a->rows, RL_PANEL)) * RL_PANEL * a->depth);
    rl_sparse_check(m, a, work, rl_blocks(a->rows, RL_PANEL));
}

RL_FUNCTION void rl_sparse_pack_check(rl_machine *m, const rl_sparse_pack_args *a, rl_size work) {
    RL_NEEDS(a->depth > 0 && work <= rl_blocks(a->rows, RL_PANEL));
    RL_READS(a->x, a->rows, a->x_step, a->depth);
    RL_WRITES(a->y, rl_wide(work) * RL_PANEL * a->depth);
}
