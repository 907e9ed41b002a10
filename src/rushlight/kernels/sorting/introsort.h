/* Musser's introspective sort and selection, over a quicksort with a heap to fall back on.

   Neither is stable, and PyTorch does not say which of equal elements comes first. These pick the pivots and
   thresholds that its Linux builds pick, so that ties come out the same and results can be compared exactly. */
#include "kernels/sorting/items.h"

/* Puts an item into a heap, largest first, that has a hole at `top`. The hole sinks to a leaf, and the item rises. */
RL_FUNCTION void rl_fill_heap(rl_item *heap, rl_size count, rl_size top, rl_item item) {
    rl_size hole = top;
    for (rl_size child; (child = 2 * hole + 1) < count; hole = child) {
        child += child + 1 < count && heap[child + 1].key >= heap[child].key;
        heap[hole] = heap[child];
    }
    for (; hole > top && heap[(hole - 1) / 2].key < item.key; hole = (hole - 1) / 2) heap[hole] = heap[(hole - 1) / 2];
    heap[hole] = item;
}

/* Exchanges the heap's largest item with one outside it. */
RL_INLINE void rl_replace_largest(rl_item *heap, rl_size count, rl_item *outside) {
    rl_item item = *outside;
    *outside = heap[0];
    rl_fill_heap(heap, count, 0, item);
}

/* Makes a heap at the front of the `kept` smallest of `count` items. */
RL_FUNCTION void rl_heap_of_smallest(rl_item *items, rl_size kept, rl_size count) {
    for (rl_size parent = kept / 2; parent--;) rl_fill_heap(items, kept, parent, items[parent]);
    for (rl_size i = kept; i < count; i++) {
        if (items[i].key < items[0].key) rl_replace_largest(items, kept, items + i);
    }
}

RL_FUNCTION void rl_sort_heap(rl_item *heap, rl_size count) {
    while (--count > 0) rl_replace_largest(heap, count, heap + count);
}

/* Splits more than three items around the median of three of them, and returns the length of the lower part. */
RL_FUNCTION rl_size rl_partition(rl_item *items, rl_size count) {
    rl_item *a = items + 1, *b = items + count / 2, *c = items + count - 1;
    rl_item *lower = a->key < b->key ? a : b, *upper = a->key < b->key ? b : a;
    rl_swap_items(items, upper->key < c->key ? upper : lower->key < c->key ? c : lower);
    int64_t pivot = items[0].key;
    for (rl_size low = 1, high = count - 1;; low++, high--) {
        while (items[low].key < pivot) low++;
        while (items[high].key > pivot) high--;
        if (low >= high) return low;
        rl_swap_items(items + low, items + high);
    }
}

/* How many splits may be made before the pivots are taken to be bad. */
RL_INLINE rl_size rl_split_limit(rl_size count) {
    rl_size limit = 0;
    while (count /= 2) limit += 2;
    return limit;
}

RL_FUNCTION void rl_introsort(rl_item *items, rl_size count, rl_size splits) {
    /* Not recursion, whose stack could not be stated. `splits` is at most 2 for each bit of a count. */
    struct {
        rl_size count, splits;
    } later[2 * 8 * sizeof(rl_size)];
    for (int waiting = 0;; waiting--) {
        while (count > 16 && splits--) {
            rl_size lower = rl_partition(items, count);
            later[waiting].count = count - lower, later[waiting++].splits = splits;
            count = lower;
        }
        if (count <= 16) rl_insertion_sort(items, count);
        else rl_heap_of_smallest(items, count, count), rl_sort_heap(items, count);
        if (!waiting) return;
        items += count, count = later[waiting - 1].count, splits = later[waiting - 1].splits;
    }
}

/* Leaves items[place] as sorting would, with nothing larger before it and nothing smaller after. */
RL_INLINE void rl_introselect(rl_item *items, rl_size count, rl_size place) {
    for (rl_size splits = rl_split_limit(count); count > 3 && splits; splits--) {
        rl_size lower = rl_partition(items, count);
        if (place < lower) count = lower;
        else items += lower, count -= lower, place -= lower;
    }
    if (count <= 3) rl_insertion_sort(items, count);
    else rl_heap_of_smallest(items, place + 1, count), rl_swap_items(items, items + place);
}
