/* What the kernels that put rows in order share. They find indices, and leave the values to a gather.
   In each, a unit of work is one row. */
enum rl_row_type { RL_FLOAT32_ROWS, RL_FLOAT64_ROWS, RL_INT64_ROWS };

#define RL_NAN_KEY INT64_MAX

typedef struct {
    int64_t key, index;
} rl_item;

typedef struct {
    const void *x;
    int64_t *indices; /* dense */
    rl_item *scratch; /* as many as the kernel says */
    rl_size type, length, x_step, is_descending;
} rl_rows;

/* An integer that orders as the element does. Zeros are equal, and so are NaNs, which are above everything. */
RL_INLINE int64_t rl_key(const rl_rows *r, rl_size row, rl_size index) {
    rl_size at = row * r->x_step + index;
    int64_t key;
    if (r->type == RL_FLOAT32_ROWS) {
        int32_t bits;
        __builtin_memcpy(&bits, (const float *)r->x + at, sizeof bits);
        int32_t size = bits & INT32_MAX, sign = -(bits < 0);
        key = size > 0x7f800000 ? RL_NAN_KEY : (size ^ sign) - sign;
    } else {
        __builtin_memcpy(&key, (const rl_loose_int64 *)r->x + at, sizeof key);
        int64_t size = key & INT64_MAX, sign = -(key < 0);
        if (r->type == RL_FLOAT64_ROWS) key = size > 0x7ff0000000000000 ? RL_NAN_KEY : (size ^ sign) - sign;
    }
    return r->is_descending ? ~key : key;
}

/* Fills the scratch with the first `count` elements of a row. */
RL_FUNCTION rl_item *rl_read_items(const rl_rows *r, rl_size row, rl_size count) {
    for (rl_size i = 0; i < count; i++) r->scratch[i].key = rl_key(r, row, i), r->scratch[i].index = i;
    return r->scratch;
}

RL_INLINE void rl_write_indices(const rl_rows *r, rl_size row, const rl_item *items, rl_size count) {
    for (rl_size i = 0; i < count; i++) r->indices[row * count + i] = items[i].index;
}

RL_INLINE void rl_swap_items(rl_item *a, rl_item *b) {
    rl_item held = *a;
    *a = *b, *b = held;
}

RL_FUNCTION void rl_insertion_sort(rl_item *items, rl_size count) {
    for (rl_size next = 1; next < count; next++) {
        rl_item item = items[next];
        rl_size hole = next;
        for (; hole && item.key < items[hole - 1].key; hole--) items[hole] = items[hole - 1];
        items[hole] = item;
    }
}
