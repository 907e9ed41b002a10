/* Runs a recipe's instructions on a block of elements, one in each lane of a register.

   A lane holds a float, a flag of 32 bits that are all alike, a double, or any integer as 64 bits. Instructions on
   floats and flags fill whole vectors, so the lanes past the block hold nothing of use. */
#include "runtime/c/extents.h"

#define RL_MOST_LANES 512

/* Generated, with the arithmetic of the chosen operators. */
RL_FUNCTION int rl_calculate(int64_t code, void *y, const void *a, const void *b, const void *c, rl_size lanes);

/* Where a loop is. An access is an address or a number, and then its step along each axis. */
typedef struct {
    rl_machine *m;
    const rl_size *extents, *accesses;
    rl_size outer_rank, rank, lane_axis;
} rl_place_in_loop;

RL_INLINE int rl_is_narrow(int64_t dtype) { return dtype == rushlight_FLOAT32 || dtype == rushlight_BOOL; }

RL_INLINE uint64_t rl_access_offset(const rl_place_in_loop *p, const rl_size *access) {
    uint64_t offset = 0;
    for (rl_size axis = 0; axis < p->rank; axis++)
        offset += (uint64_t)p->m->counters[axis] * (uint64_t)access[1 + axis];
    return offset;
}

RL_FUNCTION void rl_fill_lanes(void *y, int64_t bits, int64_t dtype, rl_size lanes) {
    for (rl_size i = 0; i < lanes && rl_is_narrow(dtype); i += RL_LANES) {
        *(rl_ints *)((int32_t *)y + i) = (rl_ints){0} + (int32_t)bits;
    }
    for (rl_size i = 0; i < lanes && !rl_is_narrow(dtype); i++) ((int64_t *)y)[i] = bits;
}

RL_FUNCTION void rl_copy_floats(float *to, rl_size to_step, const float *from, rl_size from_step, rl_size count) {
    rl_size i = 0;
    for (; to_step == 1 && from_step == 1 && i + RL_LANES <= count; i += RL_LANES) rl_store(to + i, rl_load(from + i));
    for (; i < count; i++) to[i * to_step] = from[i * from_step];
}

RL_INLINE void rl_load_lane(void *y, rl_size i, uintptr_t address, int64_t dtype) {
    int64_t value = rl_read_integer(address, dtype);
    if (rl_is_narrow(dtype)) ((int32_t *)y)[i] = (int32_t)(dtype == rushlight_BOOL ? -value : value);
    else ((int64_t *)y)[i] = value;
}

RL_INLINE void rl_store_lane(uintptr_t address, const void *x, rl_size i, int64_t dtype) {
    int64_t value = rl_is_narrow(dtype) ? ((const int32_t *)x)[i] : ((const int64_t *)x)[i];
    switch (rl_dtype_bytes(dtype)) {
    case 8: *(int64_t *)address = value; break;
    case 4: *(int32_t *)address = (int32_t)value; break;
    case 2: *(int16_t *)address = (int16_t)value; break;
    default: *(uint8_t *)address = (uint8_t)(dtype == rushlight_BOOL ? value & 1 : value);
    }
}

/* Any load or store. Its address may come from the data, so it is checked here too. */
RL_FUNCTION int rl_transfer(const rl_place_in_loop *p, const rl_size *access, int64_t code, void *x,
                            const int64_t *moves, rl_size lanes) {
    const rl_region *r = rl_region_of(p->m, access);
    int64_t operation = rl_operation_of(code), dtype = rl_dtype_of(code);
    rl_size bytes = rl_dtype_bytes(dtype), step = access[1 + p->lane_axis];
    int is_store = operation >= RL_STORE, is_scattered = operation == RL_GATHER || operation == RL_SCATTER;
    uint64_t first = rl_access_offset(p, access), origin = (uint64_t)r->offset;
    if (operation == RL_LOAD_AT || operation == RL_STORE_AT) first += (uint64_t)moves[0];

    if (dtype == rushlight_FLOAT32 && !is_scattered && step == (int32_t)step) {
        uint64_t start = origin + 4 * first, end = start + (uint64_t)(4 * rl_wide(step) * (lanes - 1));
        if (!rl_has_element(r, start, 4) || !rl_has_element(r, end, 4)) return rushlight_BAD_MODEL;
        if (is_store) rl_copy_floats((float *)(r->start + (uintptr_t)start), step, x, 1, lanes);
        else rl_copy_floats(x, 1, (const float *)(r->start + (uintptr_t)start), step, lanes);
        return RL_OK;
    }
    for (rl_size i = 0; i < lanes; i++, first += (uint64_t)step) {
        uint64_t at = origin + (uint64_t)bytes * (first + (uint64_t)(is_scattered ? moves[i] : 0));
        if (!rl_has_element(r, at, bytes)) return rushlight_BAD_MODEL;
        if (is_store) rl_store_lane(r->start + (uintptr_t)at, x, i, dtype);
        else rl_load_lane(x, i, r->start + (uintptr_t)at, dtype);
    }
    return RL_OK;
}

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
    if (rl_operand_dtype_of(code) == rushlight_FLOAT32) {
        rl_sum_floats(totals, terms, lanes, is_along);
        return;
    }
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

/* An activation is in no loop, so `p` is null for it. */
RL_FUNCTION int rl_follow(const rl_recipe *recipe, rl_list instructions, const rl_place_in_loop *p, rl_size block) {
    const rl_instruction *each = instructions.items, *end = each + instructions.count;
    rl_size apart = 8 * recipe->lanes;
    for (int status; each < end; each++) {
        void *y = recipe->registers + each->target * apart, *a = recipe->registers + each->a * apart;
        void *b = recipe->registers + each->b * apart, *c = recipe->registers + each->c * apart;
        int64_t operation = rl_operation_of(each->code), dtype = rl_dtype_of(each->code);
        rl_size lanes = each->is_single ? 1 : block;
        if (operation >= RL_ARITHMETIC) {
            if ((status = rl_calculate(each->code, y, a, b, c, lanes))) return status;
        } else if (operation <= RL_SPLAT) {
            int64_t first = rl_is_narrow(dtype) ? *(const int32_t *)a : *(const int64_t *)a;
            rl_fill_lanes(y, operation == RL_SPLAT ? first : each->number, dtype, lanes);
        } else if (operation == RL_SUM_ROWS) {
            if ((status = rl_sum_rows(p, p->accesses + each->number * (1 + p->rank), y, lanes))) return status;
        } else if (operation >= RL_REDUCE_SUM) {
            rl_reduce(p, each->code, y, a, b, c, lanes);
        } else if (operation == RL_POSITION) {
            const rl_size *access = p->accesses + each->number * (1 + p->rank);
            uint64_t position = (uint64_t)access[0] + rl_access_offset(p, access);
            uint64_t step = (uint64_t)access[1 + p->lane_axis];
            for (rl_size i = 0; i < lanes; i++, position += step) ((uint64_t *)y)[i] = position;
        } else {
            const rl_size *access = p->accesses + each->number * (1 + p->rank);
            if ((status = rl_transfer(p, access, each->code, operation >= RL_STORE ? a : y, b, lanes))) return status;
        }
    }
    return RL_OK;
}

RL_FUNCTION rl_list rl_read_instructions(rl_machine *m, int64_t index, int64_t registers) {
    rl_list list = rl_list_at(m, index, sizeof(rl_instruction));
    const rl_instruction *each = list.items;
    for (rl_size left = m->is_dry ? list.count : 0; left; left--, each++) {
        rl_holds(m, each->code >= 0 && rl_below(each->target, registers) && rl_below(each->a, registers) &&
                        rl_below(each->b, registers) && rl_below(each->c, registers));
        if (rl_operation_of(each->code) > RL_SUM_ROWS) rl_fail(m, rl_calculate(each->code, 0, 0, 0, 0, 0));
    }
    return list;
}

/* The fewer the registers, the longer the blocks. */
RL_FUNCTION void rl_read_recipe(rl_machine *m, int64_t index) {
    rl_list one = rl_list_at(m, index, sizeof(rl_recipe_record));
    const rl_recipe_record *record = one.items;
    RL_NEEDS(one.count == 1 && record->registers > 0 && record->registers <= RL_REGISTER_BYTES / 8 / 16);
    m->recipe.registers = m->registers;
    m->recipe.lanes = rl_least(RL_REGISTER_BYTES / 8 / 16 / (int)record->registers * 16, RL_MOST_LANES);
    m->recipe.first = rl_read_instructions(m, record->first, record->registers);
    m->recipe.each = rl_read_instructions(m, record->each, record->registers);
    m->recipe.last = rl_read_instructions(m, record->last, record->registers);
}
