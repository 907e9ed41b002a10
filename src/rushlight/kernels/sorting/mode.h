/* The smallest of the commonest elements of each row. The scratch holds one row. */
#include "kernels/sorting/introsort.h"

typedef struct {
    rl_rows rows;
} rl_mode_args;

RL_FUNCTION void rl_mode(const rl_mode_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(a->rows.length >= 0);
    const rl_rows *r = &a->rows;
    for (rl_size row = begin; row < end; row++) {
        rl_item *items = rl_read_items(r, row, r->length);
        rl_introsort(items, r->length, rl_split_limit(r->length));
        for (rl_size i = 0, run = 0, longest = 0; i < r->length; i++) {
            int is_nan = r->type != RL_INT64_ROWS && items[i].key == RL_NAN_KEY;
            run = i && items[i].key == items[i - 1].key && !is_nan ? run + 1 : 1;
            if (run > longest) longest = run, r->indices[row] = items[i].index;
        }
    }
}
