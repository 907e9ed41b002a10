/* What planar convolutions read and write. */
#include "kernels/common/checks.h"
#include "kernels/planar/convolution.h"
#include "kernels/planar/overlap_add.h"
#include "kernels/planar/sliding.h"

/* Returns the number of outputs, or 0 if the check has failed. */
RL_FUNCTION int64_t rl_planar_check(rl_machine *m, const rl_planar *a, rl_size work) {
    const rl_window *w = &a->window;
    const rl_planes *p = &a->planes;
    int has_sizes = a->groups > 0 && a->channels > 0 && a->columns > 0 && a->band > 0 && a->segment > 0;
    if (!rl_holds(m, has_sizes && rl_is_window(w, 1) && rl_are_planes(p))) return 0;
    /* These bound the stage from above, so that measuring it cannot overflow and its offsets fit 32 bits. */
    int64_t depth = rl_window_floats(w, p, a->channels), most = 1 << 28;
    int64_t rows = rl_wide(a->band) * w->stride_y + rl_wide(w->taps_y) * w->dilation_y;
    int64_t row = rl_times(rl_wide(a->segment) + RL_PLANAR_LINE, w->stride_x) + rl_wide(w->taps_x) * w->dilation_x;
    if (!rl_holds(m, depth < most && rows < most && row < most)) return 0;
    rl_stage s;
    rl_measure_stage(&s, a);
    int64_t staged = rl_times(rl_wide(a->channels) * p->taps_z, rl_times(s.rows, rl_wide(s.phases) * s.pitch));
    if (!rl_holds(m, staged < most)) return 0;
    RL_WRITES(a->scratch, rl_planar_lines(s.depth) + staged + RL_PLANAR_LINE);

    int64_t parts = rl_wide(rl_blocks(w->out_width, a->segment)) * rl_blocks(w->out_height, a->band);
    int64_t images = rl_blocks(work, rl_times(parts, rl_wide(p->out_planes) * a->groups));
    RL_READS(a->x, images, w->image_step, rl_wide(a->groups) * a->channels, a->channel_step, p->planes, p->plane_step,
             w->height, w->row_step, w->width);
    int64_t plane = rl_wide(w->out_height) * w->out_width;
    int64_t outputs = rl_times(rl_times(images, rl_wide(a->groups) * a->columns), rl_times(p->out_planes, plane));
    RL_WRITES(a->y, outputs);
    /* The scratch starts with offsets, which steer the loads. So no output may land on them. */
    const rl_region *scratch = rl_region_of(m, &a->scratch), *y = rl_region_of(m, &a->y);
    if (m->status || !rl_holds(m, scratch->place == RL_IN_WORKSPACE)) return 0;
    if (y->place != RL_IN_WORKSPACE || !outputs) return outputs;
    int64_t distance = (intptr_t)(y->start - scratch->start) + y->offset - scratch->offset;
    rl_holds(m, distance >= 4 * depth || distance + 4 * outputs <= 0);
    return outputs;
}

RL_FUNCTION void rl_planar_layer_check(rl_machine *m, const rl_planar *layer, const float *const *weights,
                                       const rl_epilogue *e, rl_size work) {
    int64_t outputs = rl_planar_check(m, layer, work), columns = rl_wide(layer->groups) * layer->columns;
    RL_READS(*weights, rl_times(columns, rl_window_floats(&layer->window, &layer->planes, layer->channels)));
    RL_MAY_READ(e->residual, outputs);
    RL_MAY_READ(e->bias, columns);
    rl_activation_check(m, e);
}

RL_FUNCTION void rl_f32_planar_convolution_check(rl_machine *m, const rl_f32_planar_convolution_args *a, rl_size work) {
    rl_planar_layer_check(m, &a->layer, &a->weights, &a->epilogue, work);
}

RL_FUNCTION void rl_f32_planar_sliding_check(rl_machine *m, const rl_f32_planar_sliding_args *a, rl_size work) {
    RL_NEEDS(a->layer.window.dilation_y == 1 && a->layer.window.taps_y > 1 && a->layer.band % RL_SLIDING_PIXELS == 0);
    rl_planar_layer_check(m, &a->layer, &a->weights, &a->epilogue, work);
}

RL_FUNCTION void rl_f32_planar_overlap_add_check(rl_machine *m, const rl_f32_planar_overlap_add_args *a, rl_size work) {
    const rl_window *w = &a->window;
    const rl_planes *p = &a->planes;
    RL_NEEDS(rl_is_window(w, 1) && rl_are_planes(p) && a->channels > 0 && a->band > 0);
    /* Here it is the patches that lie a stride apart. */
    RL_NEEDS(rl_positions_fit(w->out_height, w->height, w->stride_y, w->taps_y, w->dilation_y, w->pad_top) &&
             rl_positions_fit(w->out_width, w->width, w->stride_x, w->taps_x, w->dilation_x, w->pad_left));
    int64_t planes = rl_blocks(work, rl_wide(w->out_height - 1) / a->band + 1);
    int64_t images = rl_blocks(planes, rl_wide(p->out_planes) * a->channels);
    RL_READS(a->x, images, w->image_step, rl_window_floats(w, p, a->channels), a->tap_step, p->planes, p->plane_step,
             w->height, w->row_step, w->width);
    int64_t outputs = rl_times(planes, rl_wide(w->out_height) * w->out_width);
    RL_WRITES(a->y, outputs);
    RL_MAY_READ(a->epilogue.residual, outputs);
    RL_MAY_READ(a->epilogue.bias, a->channels);
    rl_activation_check(m, &a->epilogue);
}
