/* A binary heap that gives up its smallest key first. */

typedef struct {
    uint64_t *keys;
    rl_size count;
} rl_heap;

RL_FUNCTION void rl_heap_push(rl_heap *heap, uint64_t key) {
    rl_size at = heap->count++;
    for (; at && heap->keys[(at - 1) / 2] > key; at = (at - 1) / 2) heap->keys[at] = heap->keys[(at - 1) / 2];
    heap->keys[at] = key;
}

/* The key stays readable just past the heap's end. */
RL_FUNCTION uint64_t rl_heap_pop(rl_heap *heap) {
    uint64_t *keys = heap->keys, smallest = keys[0], last = keys[--heap->count];
    rl_size at = 0;
    for (rl_size child; (child = 2 * at + 1) < heap->count; at = child) {
        child += child + 1 < heap->count && keys[child + 1] < keys[child];
        if (keys[child] >= last) break;
        keys[at] = keys[child];
    }
    keys[at] = last;
    return keys[heap->count] = smallest;
}
