/* The element that sorting would put at `place` in each row, by Hoare's selection. The scratch holds one row.
   Pivots are chosen as PyTorch chooses them, so that it is the same one of equal elements. */
#include "kernels/sorting/items.h"

typedef struct {
    rl_rows rows;
    rl_size place;
} rl_kth_args;

RL_INLINE void rl_order_pair(rl_item *first, rl_item *second) {
    if (first->key > second->key) rl_swap_items(first, second);
}

RL_FUNCTION void rl_kth(const rl_kth_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(0 <= a->place && a->place < a->rows.length);
    for (rl_size row = begin; row < end; row++) {
        rl_item *items = rl_read_items(&a->rows, row, a->rows.length);
        rl_item *first = items, *last = items + a->rows.length - 1, *wanted = items + a->place;
        while (last - first > 1) {
            /* The median of three comes first, and the other two stop the scans. */
            rl_item *low = first + 1, *high = last;
            rl_swap_items(first + (last - first) / 2, low);
            rl_order_pair(low, high), rl_order_pair(first, high), rl_order_pair(low, first);
            for (;; rl_swap_items(low, high)) {
                while ((++low)->key < first->key) continue;
                while ((--high)->key > first->key) continue;
                if (high < low) break;
            }
            rl_swap_items(first, high);
            if (high <= wanted) first = low;
            if (high >= wanted) last = high - 1;
        }
        if (first < last) rl_order_pair(first, last);
        rl_write_indices(&a->rows, row, wanted, 1);
    }
}
