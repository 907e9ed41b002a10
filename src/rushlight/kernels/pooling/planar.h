/* Pools planes whose pixels are adjacent: down the columns into lines with padding, and then along those lines.

   A unit of work is `segment` pixels of `band` output rows, in one plane. y is dense. */
#include "kernels/common/lanes.h"
#include "kernels/common/planes.h"
#include "kernels/common/tile_shapes.h"

#define RL_POOLED_FLOATS 2048 /* in the lines of a unit */
#define RL_POOLED_LINE 16     /* A segment is read as a multiple of this, whatever the vector. */
#define RL_POOLED_ROWS 4      /* that are made together */
#define RL_ANY_STRIDE 3       /* This and longer ones share one loop. */

typedef struct {
    const float *x;
    float *y;
    rl_size channels, channel_step, band, segment;
    rl_size divisor; /* of each window's sum, or 0 to take its maximum */
    rl_window window;
    rl_planes planes;
} rl_f32_planar_pool_args;

RL_INLINE int64_t rl_pooled_pitch(const rl_f32_planar_pool_args *a) {
    int64_t outputs = rl_blocks(a->segment, RL_POOLED_LINE) * RL_POOLED_LINE;
    int64_t pixels = outputs * a->window.stride_x + (int64_t)(a->window.taps_x - 1) * a->window.dilation_x;
    return rl_blocks(pixels, RL_POOLED_LINE) * RL_POOLED_LINE;
}

RL_INLINE rl_vec rl_pooled(rl_vec x, rl_vec so_far, int is_max) { return is_max ? rl_maximum(x, so_far) : so_far + x; }

/* One pass, along either axis. Each of `count` results in a row takes `taps` floats, `gap` apart. */
typedef struct {
    float *to;
    const float *from;
    rl_size to_step, from_step, rows, count, taps, gap, stride;
    rl_size is_max, divisor; /* A divisor of 0 is none. */
    rl_size resumes;         /* from what the results hold */
} rl_pooling_pass;

/* With a stride of 2, every pixel gets its window, and half of them are kept. */
RL_INLINE void rl_pool_vectors(const rl_pooling_pass *p, float *to, const float *from, rl_size lanes, int rows,
                               int stride, int is_max) {
    rl_vec first[RL_POOLED_ROWS], second[RL_POOLED_ROWS];
    RL_UNROLL for (int i = 0; i < rows; i++) first[i] = second[i] = rl_splat(is_max ? -RL_INFINITY : 0);
    RL_UNROLL for (int i = 0; i < rows; i++) {
        if (stride == 1 && p->resumes) first[i] = rl_load_part(to + i * p->to_step, lanes);
    }
    for (rl_size tap = 0; tap < p->taps; tap++) {
        RL_UNROLL for (int i = 0; i < rows; i++) {
            const float *x = from + tap * p->gap + i * p->from_step;
            rl_size read = stride == 2 ? RL_LANES : lanes;
            rl_vec pixels = stride == RL_ANY_STRIDE ? rl_load_strided(x, p->stride, read) : rl_load_part(x, read);
            first[i] = rl_pooled(pixels, first[i], is_max);
            if (stride == 2) second[i] = rl_pooled(rl_load(x + RL_LANES - 1), second[i], is_max);
        }
    }
    RL_UNROLL for (int i = 0; i < rows; i++) {
        rl_vec result = stride == 2 ? rl_even_lanes(first[i], second[i]) : first[i];
        rl_store_part(to + i * p->to_step, !is_max && p->divisor ? result / (float)p->divisor : result, lanes);
    }
}

RL_INLINE void rl_pool_rows(const rl_pooling_pass *given, int stride, int is_max) {
    rl_pooling_pass p; /* A copy, which no store can change. */
    rl_copy_words(&p, given, sizeof p);
    for (rl_size row = 0, taken; row < p.rows; row += taken) {
        taken = stride != RL_ANY_STRIDE && p.rows - row >= RL_POOLED_ROWS ? RL_POOLED_ROWS : 1;
        float *to = p.to + row * p.to_step;
        const float *from = p.from + row * p.from_step;
        for (rl_size i = 0; i < p.count; i += RL_LANES) {
            rl_size lanes = rl_least(p.count - i, RL_LANES);
            if (taken > 1) rl_pool_vectors(&p, to + i, from + i * stride, lanes, RL_POOLED_ROWS, stride, is_max);
            else rl_pool_vectors(&p, to + i, from + i * p.stride, lanes, 1, stride, is_max);
        }
    }
}

RL_FUNCTION void rl_pool_pass(const rl_pooling_pass *p) {
    RL_UNROLL for (int is_max = 0; is_max < 2; is_max++) {
        if (!RL_COMPACT && !RL_LINKS(is_max ? RL_MAXIMA_TILE : RL_AVERAGES_TILE)) continue;
        RL_UNROLL for (int stride = 1; stride <= RL_ANY_STRIDE; stride++) {
            if (p->is_max == is_max && rl_least(p->stride, RL_ANY_STRIDE) == stride) rl_pool_rows(p, stride, is_max);
        }
    }
}

/* Makes `rows` lines from the rows of a plane from `top` on. Those whose windows are whole go in one pass. */
RL_INLINE void rl_pool_down(rl_pooling_pass *p, float *lines, rl_size rows, const float *plane, const rl_window *w,
                            rl_size top, rl_size height) {
    const rl_size gap = w->dilation_y, reach = (w->taps_y - 1) * gap;
    p->from_step = w->stride_y * w->row_step, p->gap = gap * w->row_step, p->stride = 1, p->divisor = 0;
    for (rl_size row = 0; row < rows; row += p->rows, top += p->rows * w->stride_y) {
        rl_size first = top, last = top + reach;
        for (p->taps = w->taps_y; first < 0; first += gap) p->taps--;
        for (; last >= height; last -= gap) p->taps--;
        p->rows = p->taps == w->taps_y ? rl_least(rows - row, (height - 1 - last) / w->stride_y + 1) : 1;
        p->to = lines + row * p->to_step, p->from = plane + (p->taps > 0 ? first * w->row_step : 0);
        rl_pool_pass(p);
    }
}

RL_FUNCTION void rl_f32_planar_pool(const rl_f32_planar_pool_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(rl_slides(&a->window) && a->channels > 0 && a->band > 0 && a->segment > 0);
    RL_ASSERT(a->band * rl_pooled_pitch(a) <= RL_POOLED_FLOATS);
    const rl_window *w = &a->window;
    const rl_planes *p = &a->planes;
    const rl_size segments = rl_blocks(w->out_width, a->segment), bands = rl_blocks(w->out_height, a->band);
    rl_vec lines[RL_POOLED_FLOATS / RL_LANES];
    rl_size pitch = (rl_size)rl_pooled_pitch(a), padded_left = -1, padded_right = -1;
    rl_pooling_pass pass;
    pass.is_max = !a->divisor;
    for (rl_size unit = begin; unit < end; unit++) {
        rl_size x = unit % segments * a->segment, y = unit / segments % bands * a->band;
        rl_size plane = unit / segments / bands, volume = plane / p->out_planes;
        rl_size start = x * w->stride_x - w->pad_left, rows = rl_least(a->band, w->out_height - y);
        rl_size left = rl_most(-start, 0), right = rl_least(w->width - start, pitch);
        if (left != padded_left || right != padded_right) { /* Else the last unit's padding serves again. */
            for (rl_size i = 0; i < a->band * pitch / RL_LANES; i++) lines[i] = rl_splat(a->divisor ? 0 : -RL_INFINITY);
            padded_left = left, padded_right = right;
        }
        rl_plane_taps z;
        rl_find_plane_taps(&z, p, w, plane % p->out_planes);
        rl_size corner = volume / a->channels * w->image_step + volume % a->channels * a->channel_step;
        for (rl_size tap = z.first; tap <= z.last && left < right; tap++) {
            pass.to_step = pitch, pass.count = right - left, pass.resumes = tap > z.first;
            const float *from = a->x + (corner + z.offset + tap * z.step + start + left);
            rl_pool_down(&pass, (float *)lines + left, rows, from, w, y * w->stride_y - w->pad_top, z.height);
        }
        pass.to = a->y + (plane * w->out_height + y) * w->out_width + x, pass.to_step = w->out_width;
        pass.from = (const float *)lines, pass.from_step = pitch;
        pass.rows = rows, pass.count = rl_least(a->segment, w->out_width - x);
        pass.taps = w->taps_x, pass.gap = w->dilation_x, pass.stride = w->stride_x;
        pass.resumes = 0, pass.divisor = a->divisor;
        rl_pool_pass(&pass);
    }
}
