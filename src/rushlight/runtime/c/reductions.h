/* Takes a block of terms into the totals of a reduction. */
#include "runtime/c/transfers.h"

RL_INLINE void rl_add_to_doubles(double *total, rl_vec terms) {
    typedef double doubles __attribute__((vector_size(2 * sizeof(rl_vec))));
    doubles wide;
    __builtin_memcpy(&wide, total, sizeof wide);
    wide += __builtin_convertvector(terms, doubles);
    __builtin_memcpy(total, &wide, sizeof wide);
}

/* The one reduction that is worth vectors. A block's sum is short, and totals are doubles, so little is lost. */
RL_FUNCTION void rl_sum_floats(double *total, const float *x, rl_size lanes, int is_along) {
    rl_vec sums = rl_splat(0);
    for (rl_size i = 0; i < lanes; i += RL_LANES) {
        rl_vec terms = rl_load_part(x + i, rl_least(lanes - i, RL_LANES));
        if (is_along) sums += terms;
        else rl_add_to_doubles(total + i, terms);
    }
    if (is_along) *total += rl_sum_lanes(sums);
}

/* A mean over pixels has short rows, and going through a register for each would cost more than adding it. */
RL_FUNCTION int rl_sum_rows(const rl_place_in_loop *p, const rl_size *access, double *total, rl_size lanes) {
    const rl_region *r = rl_region_of(p->m, access);
    const rl_size rows = p->extents[p->rank - 1], step = access[p->rank], together = 16;
    uint64_t offset = (uint64_t)r->offset + 4 * rl_access_offset(p, access);
    rl_region here = {r->place, r->bytes, (int64_t)offset, r->start, 0};
    rl_span span = {0, lanes - 1, 0};
    rl_extend(p->m, &span, rows, step);
    rl_check_span(p->m, &here, &span, 4, RL_READ);
    for (rl_size first = 0; first < rows && !p->m->status; first += together) {
        for (rl_size i = 0; i < lanes; i += RL_LANES) {
            const float *x = (const float *)(here.start + (uintptr_t)here.offset) + i;
            rl_size width = rl_least(lanes - i, RL_LANES), end = rl_least(first + together, rows);
            rl_vec sums = rl_splat(0);
            for (rl_size row = first; row < end; row++) sums += rl_load_part(x + row * step, width);
            rl_add_to_doubles(total + i, sums);
        }
    }
    return p->m->status;
}

/* Lanes are terms of one result if they run along a reduced axis, and else each has a result of its own.
   The first of equals is the best, and NaN beats everything. */
RL_FUNCTION void rl_reduce(const rl_place_in_loop *p, int64_t code, void *totals, const void *terms, int64_t *best,
                           int64_t *so_far, rl_size lanes) {
    int64_t operation = rl_operation_of(code), index = p->m->counters[rl_least(p->outer_rank, p->rank - 1)];
    int is_along = p->lane_axis >= p->outer_rank, is_real = rl_operand_dtype_of(code) == rushlight_FLOAT64;
    int is_max = operation == RL_REDUCE_MAX || operation == RL_REDUCE_ARGMAX;
    if (RL_HAS_PART(RL_FLOAT_SUMS) && rl_operand_dtype_of(code) == rushlight_FLOAT32) {
        rl_sum_floats(totals, terms, lanes, is_along);
        return;
    }
    if (!RL_HAS_PART(RL_REDUCTIONS)) return;
    for (rl_size i = 0, t = 0; i < lanes; i++, t += !is_along, index += is_along) {
        union { double real; int64_t whole; uint64_t wrapping; } *total = totals, x;
        total += t, x.whole = ((const int64_t *)terms)[i];
        if (operation == RL_REDUCE_SUM) {
            if (is_real) total->real += x.real;
            else total->wrapping += x.wrapping;
        } else if (operation == RL_REDUCE_PROD) {
            if (is_real) total->real *= x.real;
            else total->wrapping *= x.wrapping;
        } else if (is_real ? total->real == total->real && !(is_max ? x.real <= total->real : x.real >= total->real)
                           : is_max ? x.whole > total->whole : x.whole < total->whole) {
            total->whole = x.whole, best[t] = index;
        }
        so_far[i] = operation >= RL_REDUCE_ARGMAX ? best[t] : total->whole;
    }
}
