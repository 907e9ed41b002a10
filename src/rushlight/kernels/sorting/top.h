/* The first `kept` elements of each row in order, of which there is at least one. The scratch holds one row, or only
   those that are kept if they are few. */
#include "kernels/sorting/introsort.h"

#define RL_FEW_IN 64 /* one element in this many, or fewer, is found with a heap */

typedef struct {
    rl_rows rows;
    rl_size kept, is_sorted;
} rl_top_args;

RL_INLINE int rl_keeps_few(const rl_top_args *a) { return a->kept <= a->rows.length / RL_FEW_IN; }

/* Whether a vector of floats from `index` on certainly holds nothing that comes before the element at `last`. */
RL_INLINE int rl_none_comes_before(const rl_rows *r, rl_size row, rl_size index, int64_t last) {
    if (r->type != RL_FLOAT32_ROWS || index + RL_LANES > r->length) return 0;
    const float *x = (const float *)r->x + row * r->x_step;
    float sign = r->is_descending ? -1.0f : 1.0f;
    rl_ints is_later = rl_load(x + index) * sign >= x[last] * sign;
    return rl_max_lanes(rl_select(is_later, rl_splat(0), rl_splat(1))) == 0;
}

/* Few elements ever enter the heap, so most are passed over a vector at a time. */
RL_INLINE void rl_top_by_heap(const rl_rows *r, rl_size row, rl_size kept) {
    rl_item *heap = rl_read_items(r, row, kept);
    rl_heap_of_smallest(heap, kept, kept);
    for (rl_size first = kept; first < r->length; first += RL_LANES) {
        if (rl_none_comes_before(r, row, first, heap[0].index)) continue;
        for (rl_size i = first; i < rl_least(first + RL_LANES, r->length); i++) {
            rl_item item = {rl_key(r, row, i), i};
            if (item.key < heap[0].key) rl_fill_heap(heap, kept, 0, item);
        }
    }
    rl_sort_heap(heap, kept);
}

RL_FUNCTION void rl_top(const rl_top_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(0 < a->kept && a->kept <= a->rows.length);
    const rl_rows *r = &a->rows;
    for (rl_size row = begin; row < end; row++) {
        if (rl_keeps_few(a)) {
            rl_top_by_heap(r, row, a->kept);
        } else {
            rl_introselect(rl_read_items(r, row, r->length), r->length, a->kept - 1);
            if (a->is_sorted) rl_introsort(r->scratch, a->kept - 1, rl_split_limit(a->kept - 1));
        }
        rl_write_indices(r, row, r->scratch, a->kept);
    }
}
