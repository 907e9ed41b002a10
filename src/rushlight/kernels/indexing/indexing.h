/* Reads, or adds to, the places of a table that a tensor of indices names. Every index is checked before it is used.

   Three loops run through the table, the picked elements and the indices, each by steps of its own. */

#define RL_ROWS_AHEAD 4 /* The processor cannot guess where a row is. */

/* An index moves the place in the table by `step`. It is below `size`, and counts from the end if it `wraps`. */
typedef struct {
    const rl_loose_int64 *indices;
    rl_size size, step, wraps, outer, middle, inner;
    rl_size table_outer, table_middle, table_inner;
    rl_size picked_outer, picked_middle, picked_inner;
    rl_size index_outer, index_middle, index_inner;
} rl_lookup;

/* A unit of work is one turn of the two outer loops. */
typedef struct {
    const float *table;
    float *picked;
    rl_lookup lookup;
} rl_f32_gather_args;

/* Two indices may name the same place, so all of the work is one unit. */
typedef struct {
    float *table;
    const float *picked;
    rl_lookup lookup;
} rl_f32_scatter_add_args;

/* Meanwhile it asks for the row that lies so far `ahead` of `from`. */
RL_INLINE void rl_move_row(float *to, rl_size to_step, const float *from, rl_size from_step, rl_size count,
                           rl_size ahead, int adds) {
    int is_adjacent = to_step == 1 && from_step == 1;
    if (!RL_COMPACT && !adds && is_adjacent && count >= RL_LANES) {
        rl_size last = count - RL_LANES; /* It steps back, since storing part of a vector is slow on some cores. */
        for (rl_size i = 0; i < last; i += RL_LANES) rl_fetch(from + i, ahead), rl_store(to + i, rl_load(from + i));
        rl_fetch(from + last, ahead), rl_store(to + last, rl_load(from + last));
        return;
    }
    for (rl_size i = 0; i < count && is_adjacent; i += RL_LANES) {
        rl_size lanes = rl_least(count - i, RL_LANES);
        rl_vec x = rl_load_part(from + i, lanes);
        rl_store_part(to + i, adds ? rl_load_part(to + i, lanes) + x : x, lanes);
    }
    for (rl_size i = 0; i < count && !is_adjacent; i++)
        to[i * to_step] = adds ? to[i * to_step] + from[i * from_step] : from[i * from_step];
}

/* `count` turns of the middle loop, in each of which one index serves a whole row. */
RL_INLINE int rl_look_up_whole_rows(float *to, const float *from, const rl_loose_int64 *indices, const rl_lookup *l,
                                    rl_size count, int adds) {
    const rl_size inner = l->inner, size = l->size, step = l->step, wrap = l->wraps ? size : 0, apart = l->index_middle;
    const rl_size to_step = adds ? l->table_inner : l->picked_inner, to_row = adds ? l->table_middle : l->picked_middle;
    const rl_size from_step = adds ? l->picked_inner : l->table_inner;
    const rl_size from_row = adds ? l->picked_middle : l->table_middle;
    for (;; indices += apart, to += to_row, from += from_row) {
        int64_t index = *indices;
        if ((uint64_t)(index += index < 0 ? wrap : 0) >= (uint64_t)size) return RL_BAD_INDEX;
        int64_t later = !adds && count > RL_ROWS_AHEAD ? indices[RL_ROWS_AHEAD * apart] : index;
        rl_size at = (rl_size)index * step, ahead = (rl_size)(((size_t)later - (size_t)index) * (size_t)step);
        rl_move_row(to + at * adds, to_step, from + at * !adds, from_step, inner, ahead, adds);
        if (--count == 0) return RL_OK;
    }
}

/* One turn of the middle loop, in which each element has an index of its own. */
RL_INLINE int rl_look_up_elements(float *to, const float *from, const rl_loose_int64 *indices, const rl_lookup *l,
                                  int adds) {
    const rl_size inner = l->inner, size = l->size, step = l->step, wrap = l->wraps ? size : 0;
    const rl_size table_inner = l->table_inner, picked_inner = l->picked_inner, index_inner = l->index_inner;
    for (rl_size i = 0; i < inner; i++) {
        int64_t index = indices[i * index_inner];
        if ((uint64_t)(index += index < 0 ? wrap : 0) >= (uint64_t)size) return RL_BAD_INDEX;
        rl_size at = i * table_inner + (rl_size)index * step;
        if (adds) to[at] += from[i * picked_inner];
        else to[i * picked_inner] = from[at];
    }
    return RL_OK;
}

RL_INLINE int rl_look_up_rows(float *to, const float *from, const rl_lookup *l, rl_size begin, rl_size end, int adds) {
    int status = RL_OK;
    for (rl_size outer = begin / l->middle, middle = begin % l->middle; begin < end && l->inner > 0 && !status;) {
        rl_size table = outer * l->table_outer + middle * l->table_middle;
        rl_size picked = outer * l->picked_outer + middle * l->picked_middle;
        rl_size count = l->index_inner ? 1 : rl_least(end - begin, l->middle - middle);
        const rl_loose_int64 *indices = l->indices + (outer * l->index_outer + middle * l->index_middle);
        float *y = to + (adds ? table : picked);
        const float *x = from + (adds ? picked : table);
        if (l->index_inner) status = rl_look_up_elements(y, x, indices, l, adds);
        else status = rl_look_up_whole_rows(y, x, indices, l, count, adds);
        begin += count, middle += count;
        if (middle == l->middle) middle = 0, outer++;
    }
    return status;
}

RL_FUNCTION int rl_f32_gather(const rl_f32_gather_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(a->lookup.middle > 0 && a->lookup.size >= 0);
    return rl_look_up_rows(a->picked, a->table, &a->lookup, begin, end, 0);
}

RL_FUNCTION int rl_f32_scatter_add(const rl_f32_scatter_add_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(begin == 0 && end == 1 && a->lookup.size >= 0);
    (void)begin, (void)end;
    rl_size rows = a->lookup.outer * a->lookup.middle;
    return rows ? rl_look_up_rows(a->table, a->picked, &a->lookup, 0, rows, 1) : RL_OK;
}
