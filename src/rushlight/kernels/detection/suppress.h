/* Non-maximum suppression. Candidates leave a heap best first, and each is compared with the boxes kept so far, a
   vector at a time. So it stops once enough are kept, and never orders the rest.
   A unit of work is one class of one image. */
#include "kernels/sorting/introsort.h"

#define RL_SHELVED_BOXES 16 /* Model files size their scratch by these three. */
#define RL_SHELF_WORDS 49   /* of 64 bits */
#define RL_BUCKETS 128      /* Kept boxes are filed by their group, so that a candidate meets few of other groups. */

/* Some kept boxes of one bucket. */
typedef struct {
    float sides[4][RL_SHELVED_BOXES], areas[RL_SHELVED_BOXES];
    int32_t indices[RL_SHELVED_BOXES], count, earlier; /* the bucket's shelf before this one, or -1 */
} rl_shelf;

_Static_assert(sizeof(rl_shelf) == 8 * RL_SHELF_WORDS, "the planner counts on this");

/* All are dense. A box removes only those of its own group, if there are `groups`. Kept boxes with equal scores come in
   the order of their indices or, with groups, as PyTorch's unstable sort leaves them. */
typedef struct {
    const float *boxes, *scores;                  /* [image][box][4], [image][class][box] */
    const rl_loose_int64 *groups;                 /* [box], or null */
    const float *iou_threshold, *score_threshold; /* one each. The second may be null. */
    int64_t *kept;                                /* [image][class][most], with -1 after the last */
    rl_item *scratch;                             /* `count` items, and then the shelves */
    rl_size classes, count, most;
} rl_f32_suppress_args;

typedef struct {
    rl_shelf *shelves;
    int32_t used, latest[RL_BUCKETS];
} rl_kept_boxes;

/* An integer that orders as the score does. NaN is the best. */
RL_INLINE int64_t rl_score_key(const float *scores, rl_size index) {
    const rl_rows row = {scores, NULL, NULL, RL_FLOAT32_ROWS, 0, 0, 0};
    int64_t key = rl_key(&row, 0, index);
    return key < INT32_MAX ? key : INT32_MAX;
}

/* Returns how many there are. Their keys all differ, since the index breaks a tie. */
RL_INLINE rl_size rl_heap_of_candidates(const rl_f32_suppress_args *a, const float *scores) {
    rl_size found = 0;
    for (rl_size i = 0; i < a->count; i++) {
        if (a->score_threshold && !(scores[i] > *a->score_threshold)) continue;
        a->scratch[found].key = rl_score_key(scores, i) * ((int64_t)1 << 32) - i, a->scratch[found++].index = i;
    }
    rl_heap_of_smallest(a->scratch, found, found);
    return found;
}

/* A NaN among a box's sides is in its area too, so such a box overlaps nothing. */
RL_INLINE int rl_overlaps(const rl_f32_suppress_args *a, const rl_shelf *s, const float *box, float area,
                          int64_t group) {
    for (rl_size first = 0; first < s->count; first += RL_LANES) {
        rl_size lanes = rl_least(s->count - first, RL_LANES);
        rl_vec lengths[2];
        RL_UNROLL for (int axis = 0; axis < 2; axis++) {
            rl_vec start = rl_max(rl_load_part(s->sides[axis] + first, lanes), rl_splat(box[axis]));
            rl_vec end = rl_min(rl_load_part(s->sides[axis + 2] + first, lanes), rl_splat(box[axis + 2]));
            lengths[axis] = rl_max(rl_splat(0), end - start);
        }
        rl_vec shared = lengths[0] * lengths[1];
        rl_ints is_over = shared / (rl_load_part(s->areas + first, lanes) + area - shared) > *a->iou_threshold;
        if (rl_max_lanes(rl_select(is_over, rl_splat(1), rl_splat(0))) == 0) continue;
        for (rl_size lane = 0; lane < lanes; lane++) {
            if (is_over[lane] && (!a->groups || a->groups[s->indices[first + lane]] == group)) return 1;
        }
    }
    return 0;
}

/* Keeps a box unless it overlaps one that is kept. Returns whether it did. */
RL_INLINE int rl_try_to_keep(const rl_f32_suppress_args *a, rl_kept_boxes *kept, const float *boxes, rl_size index) {
    const float *box = boxes + 4 * index;
    float area = (box[2] - box[0]) * (box[3] - box[1]);
    int64_t group = a->groups ? a->groups[index] : 0;
    int32_t *latest = kept->latest + (uint64_t)group % RL_BUCKETS;
    for (int32_t at = *latest; at >= 0; at = kept->shelves[at].earlier) {
        if (rl_overlaps(a, kept->shelves + at, box, area, group)) return 0;
    }
    if (*latest < 0 || kept->shelves[*latest].count == RL_SHELVED_BOXES) {
        kept->shelves[kept->used].count = 0, kept->shelves[kept->used].earlier = *latest;
        *latest = kept->used++;
    }
    rl_shelf *shelf = kept->shelves + *latest;
    for (int side = 0; side < 4; side++) shelf->sides[side][shelf->count] = box[side];
    shelf->areas[shelf->count] = area, shelf->indices[shelf->count++] = (int32_t)index;
    return 1;
}

/* As PyTorch sorts the items by score, if it gets them in the order of their indices. The best ends up last. */
RL_INLINE void rl_order_ties(rl_item *items, rl_size count, const float *scores) {
    for (rl_size i = 0; i < count; i++) items[i].key = items[i].index;
    rl_introsort(items, count, rl_split_limit(count));
    for (rl_size i = 0; i < count; i++) items[i].key = -rl_score_key(scores, (rl_size)items[i].index);
    rl_introsort(items, count, rl_split_limit(count));
    for (rl_size i = 0; i < count / 2; i++) rl_swap_items(items + i, items + count - 1 - i);
}

RL_FUNCTION void rl_f32_suppress(const rl_f32_suppress_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(a->classes > 0 && 0 <= a->count && a->count <= INT32_MAX && a->most >= 0);
    for (rl_size unit = begin; unit < end; unit++) {
        const float *boxes = a->boxes + unit / a->classes * a->count * 4, *scores = a->scores + unit * a->count;
        rl_kept_boxes kept;
        kept.shelves = (rl_shelf *)(a->scratch + a->count), kept.used = 0;
        for (int bucket = 0; bucket < RL_BUCKETS; bucket++) kept.latest[bucket] = -1;

        /* Those that are kept pile up from the end of the items, in the room that the heap gives up. */
        rl_item *heap = a->scratch, *pile = heap + a->count;
        rl_size found = 0;
        int64_t last_key = INT64_MAX;
        int has_ties = 0; /* whose order depends on all that are kept, so that there is no stopping early */
        for (rl_size left = rl_heap_of_candidates(a, scores); left;) {
            rl_size index = (rl_size)heap[0].index;
            int64_t key = rl_score_key(scores, index);
            int is_tied = a->groups && key == last_key;
            if (found >= a->most && !is_tied && !has_ties) break;
            left--, rl_replace_largest(heap, left, heap + left);
            if (!rl_try_to_keep(a, &kept, boxes, index)) continue;
            found++, pile[-found].index = index, last_key = key, has_ties |= is_tied;
        }
        if (has_ties) rl_order_ties(pile - found, found, scores);
        for (rl_size i = 0; i < a->most; i++) a->kept[unit * a->most + i] = i < found ? pile[-1 - i].index : -1;
    }
}
