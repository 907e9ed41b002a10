/* Moves a block of elements between a register and memory. The rows of a block lie end to end in the register. */
#include "runtime/c/extents.h"

/* Floats in rows. */
typedef struct {
    float *first;
    rl_size row_step, step;
} rl_grid;

RL_INLINE void rl_set_grid(rl_grid *g, float *first, rl_size row_step, rl_size step) {
    g->first = first, g->row_step = row_step, g->step = step;
}

/* Where a loop is. An access is an address or a number, and then its step along each axis. */
typedef struct {
    rl_machine *m;
    const rl_size *extents, *accesses;
    rl_size outer_rank, rank, lane_axis;
    rl_size rows; /* in the block. They lie along the axis before the lanes'. */
    const rl_grid *tile; /* An activation is in no loop. It has only rows, and these floats to replace. */
} rl_place_in_loop;

RL_INLINE int rl_is_narrow(int64_t dtype) { return dtype == rushlight_FLOAT32 || dtype == rushlight_BOOL; }

RL_INLINE int rl_is_on_floats(const rl_instruction *each) {
    int64_t code = each->code;
    return !each->is_single && rl_dtype_of(code) == rushlight_FLOAT32 && rl_operand_dtype_of(code) == rushlight_FLOAT32;
}

RL_INLINE const rl_size *rl_access_of(const rl_place_in_loop *p, const rl_instruction *each) {
    return p->accesses + each->number * (1 + p->rank);
}

RL_INLINE rl_size rl_row_step(const rl_place_in_loop *p, const rl_size *access) {
    return p->rows > 1 ? access[p->lane_axis] : 0;
}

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
    if (rl_is_narrow(dtype)) return;
    typedef int64_t four __attribute__((vector_size(32), aligned(8), may_alias));
    rl_size i = 0;
    for (; i + 4 <= lanes; i += 4) *(four *)((int64_t *)y + i) = (four){bits, bits, bits, bits};
    for (; i < lanes; i++) ((int64_t *)y)[i] = bits;
}

RL_REUSED void rl_copy_row(float *y, rl_size to_step, const float *x, rl_size from_step, rl_size count) {
    rl_size i = 0;
    if (to_step == 1 && from_step == 1) {
        for (; i + RL_LANES <= count; i += RL_LANES) rl_store(y + i, rl_load(x + i));
        if (i < count) rl_store_part(y + i, rl_load_part(x + i, count - i), count - i);
    } else if (to_step == 1 && from_step == 0) {
        rl_vec same = rl_splat(*x);
        for (; i + RL_LANES <= count; i += RL_LANES) rl_store(y + i, same);
        if (i < count) rl_store_part(y + i, same, count - i);
    } else {
        for (; i < count; i++) y[i * to_step] = x[i * from_step];
    }
}

RL_FUNCTION void rl_copy_floats(const rl_grid *to, const rl_grid *from, rl_size rows, rl_size count) {
    rl_size to_step = to->step, from_step = from->step, to_row = to->row_step, from_row = from->row_step;
    float *y = to->first, *x = from->first;
    if (count == 1) to_step = to_row, from_step = from_row, count = rows, rows = 1;
    for (rl_size row = 0; row < rows; row++)
        rl_copy_row(y + row * to_row, to_step, x + row * from_row, from_step, count);
}

/* Whether the region holds `count` floats, `step` apart, from the offset `first` on. */
RL_INLINE int rl_has_floats(const rl_region *r, uint64_t first, rl_size step, rl_size count) {
    uint64_t last = first + 4 * (uint64_t)step * (uint64_t)(count - 1);
    return step == (int32_t)step && rl_has_element(r, first, 4) && rl_has_element(r, last, 4);
}

/* Points g at rows of floats that start `first` floats into an access, and says whether its region holds them. */
RL_INLINE int rl_find_grid(rl_grid *g, const rl_region *r, uint64_t first, rl_size row_step, rl_size step, rl_size rows,
                           rl_size width) {
    uint64_t top = (uint64_t)r->offset + 4 * first, down = 4 * (uint64_t)row_step * (uint64_t)(rows - 1);
    rl_set_grid(g, (float *)(r->start + (uintptr_t)top), row_step, step);
    return rl_has_floats(r, top, step, width) && (rows == 1 || rl_has_floats(r, top + down, step, width));
}

/* Finds a block's floats, if arithmetic can take them as they lie: in rows of whole vectors, or else end to end and
   with room for a whole last vector. They lie `move` further on than the access says. */
RL_FUNCTION int rl_find_floats(rl_grid *g, const rl_place_in_loop *p, const rl_size *access, int64_t move,
                               rl_size width) {
    rl_size row_step = p->rows > 1 ? access[p->lane_axis] : width, rows = row_step == width ? 1 : p->rows;
    if (access[1 + p->lane_axis] != 1 || (rows > 1 && (width % RL_LANES || row_step != (int32_t)row_step))) return 0;
    uint64_t first = rl_access_offset(p, access) + (uint64_t)move;
    rl_size count = rows > 1 ? width : (p->rows * width + RL_LANES - 1) & -RL_LANES;
    rl_grid found;
    if (!rl_find_grid(&found, rl_region_of(p->m, access), first, row_step, 1, rows, count)) return 0;
    rl_set_grid(g, found.first, row_step, 1);
    return 1;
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
                            const int64_t *moves, rl_size width) {
    const rl_region *found = rl_region_of(p->m, access), r = {0, found->bytes, found->offset, found->start, 0};
    int64_t operation = rl_operation_of(code);
    int64_t dtype = RL_HAS_PART(RL_OTHER_DTYPES) ? rl_dtype_of(code) : rushlight_FLOAT32;
    rl_size bytes = rl_dtype_bytes(dtype), step = access[1 + p->lane_axis], row_step = rl_row_step(p, access);
    int is_store = operation >= RL_STORE;
    int is_scattered = RL_HAS_PART(RL_INDEXING) && (operation == RL_GATHER || operation == RL_SCATTER);
    int is_moved = RL_HAS_PART(RL_INDEXING) && (operation == RL_LOAD_AT || operation == RL_STORE_AT);
    int is_grid = dtype == rushlight_FLOAT32 && !is_scattered && step == (int32_t)step;
    rl_size rows = is_grid && !is_moved && row_step == (int32_t)row_step ? p->rows : 1; /* that go together */
    uint64_t corner = rl_access_offset(p, access);

    for (rl_size row = 0, lane = 0; row < p->rows; row += rows, lane += width) {
        uint64_t first = corner + (uint64_t)row * (uint64_t)row_step + (uint64_t)(is_moved ? moves[row] : 0);
        if (is_grid) {
            rl_grid memory, lanes = {(float *)x + lane, width, 1};
            if (!rl_find_grid(&memory, &r, first, row_step, step, rows, width)) return rushlight_BAD_MODEL;
            if (is_moved && !is_store) rl_copy_row(lanes.first, 1, memory.first, step, width);
            else rl_copy_floats(is_store ? &memory : &lanes, is_store ? &lanes : &memory, rows, width);
            continue;
        }
        for (rl_size i = lane; i < lane + width; i++, first += (uint64_t)step) {
            uint64_t at = (uint64_t)r.offset + (uint64_t)bytes * (first + (uint64_t)(is_scattered ? moves[i] : 0));
            if (!rl_has_element(&r, at, bytes)) return rushlight_BAD_MODEL;
            if (is_store) rl_store_lane(r.start + (uintptr_t)at, x, i, dtype);
            else if (bytes == 8) ((int64_t *)x)[i] = *(const int64_t *)(r.start + (uintptr_t)at);
            else if (dtype == rushlight_FLOAT32) ((int32_t *)x)[i] = *(const int32_t *)(r.start + (uintptr_t)at);
            else rl_load_lane(x, i, r.start + (uintptr_t)at, dtype);
        }
    }
    return RL_OK;
}
