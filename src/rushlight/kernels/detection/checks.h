/* What the kernels of object detectors read and write. */
#include "kernels/common/checks.h"
#include "kernels/detection/deform.h"
#include "kernels/detection/roi_align.h"
#include "kernels/detection/suppress.h"

RL_FUNCTION void rl_f32_suppress_check(rl_machine *m, const rl_f32_suppress_args *a, rl_size work) {
    RL_NEEDS(a->classes > 0 && a->count >= 0 && a->most >= 0);
    int64_t count = a->count, shelves = rl_least(a->count, a->most) / RL_SHELVED_BOXES + 1;
    if (rl_is_given(m, &a->groups)) shelves = count / RL_SHELVED_BOXES + rl_least(a->count, RL_BUCKETS);
    RL_READS(a->boxes, rl_times(rl_blocks(work, a->classes), 4 * count));
    RL_READS(a->scores, work * count);
    RL_MAY_READ(a->groups, count);
    RL_READS(a->iou_threshold, 1);
    RL_MAY_READ(a->score_threshold, 1);
    RL_WRITES(a->kept, rl_wide(work) * a->most);
    RL_TOUCHES(a->scratch, 8, RL_WRITE, 2 * count + shelves * RL_SHELF_WORDS);
}

RL_FUNCTION void rl_f32_roi_align_check(rl_machine *m, const rl_f32_roi_align_args *a, rl_size work) {
    RL_NEEDS(a->rows > 0 && a->columns > 0 && a->channels > 0 && rl_below(a->sampling_ratio, RL_MOST_SAMPLES));
    RL_READS(a->x, a->images, a->image_step, a->height, a->row_step, a->width, a->pixel_step, a->channels);
    RL_READS(a->boxes, rl_wide(rl_blocks(work, a->rows)) * 4);
    RL_READS(a->owners, rl_blocks(work, a->rows));
    RL_WRITES(a->y, rl_times(rl_wide(work) * a->columns, a->channels));
}

RL_FUNCTION void rl_f32_deform_check(rl_machine *m, const rl_f32_deform_args *a, rl_size work) {
    const rl_window *w = &a->window;
    RL_NEEDS(rl_is_window(w, 1) && a->groups > 0 && a->channels > 0);
    int64_t lines = rl_blocks(work, w->out_width), taps = rl_times(rl_wide(w->taps_y) * w->taps_x, a->groups);
    RL_READS(a->x, rl_blocks(lines, w->out_height), w->image_step, w->height, w->row_step, w->width, w->pixel_step,
             rl_wide(a->groups) * a->channels);
    RL_READS(a->moves, rl_times(2 * rl_wide(work), taps));
    RL_MAY_READ(a->mask, rl_times(work, taps));
    RL_WRITES(a->y, rl_times(rl_times(lines * w->out_width, taps), a->channels));
}
