/* Sorts each row. The scratch holds one row, or two for a stable sort. */
#include "kernels/sorting/introsort.h"

#define RL_SORTED_RUN 4

typedef struct {
    rl_rows rows;
    rl_size is_stable;
} rl_sort_args;

/* Which side comes next cannot be predicted, so it is chosen without a branch. */
RL_INLINE void rl_merge(rl_item *to, const rl_item *from, rl_size left, rl_size middle, rl_size end) {
    rl_size right = middle, next = left;
    while (left < middle && right < end) {
        rl_size takes_right = from[right].key < from[left].key;
        to[next++] = from[left + ((right - left) & -takes_right)];
        right += takes_right, left += 1 - takes_right;
    }
    for (rl_size rest = left < middle ? left : right; next < end;) to[next++] = from[rest++];
}

/* Returns where the sorted items are: in place, or in the room that follows them. */
RL_INLINE rl_item *rl_merge_sort(rl_item *items, rl_size count) {
    rl_item *spare = items + count;
    for (rl_size i = 0; i < count; i += RL_SORTED_RUN) rl_insertion_sort(items + i, rl_least(RL_SORTED_RUN, count - i));
    for (rl_size run = RL_SORTED_RUN; run < count; run *= 2) {
        for (rl_size i = 0; i < count; i += 2 * run) {
            rl_merge(spare, items, i, rl_least(i + run, count), rl_least(i + 2 * run, count));
        }
        rl_item *merged = spare;
        spare = items, items = merged;
    }
    return items;
}

RL_FUNCTION void rl_sort(const rl_sort_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(a->rows.length >= 0);
    rl_size length = a->rows.length;
    for (rl_size row = begin; row < end; row++) {
        rl_item *items = rl_read_items(&a->rows, row, length);
        if (a->is_stable) items = rl_merge_sort(items, length);
        else rl_introsort(items, length, rl_split_limit(length));
        rl_write_indices(&a->rows, row, items, length);
    }
}
