/* Resizes and crops 8-bit pixels with Pillow's rounding: along one axis, to 8 bits, and then along the other.
   Each line is resized as it is read and added to the lines that it affects, so no resized copy is kept. */

#define RL_WEIGHT_BITS 22

enum rl_resize_filter { RL_NEAREST = 0, RL_BILINEAR = 2, RL_BICUBIC = 3 }; /* Pillow's numbers */

/* For each kept output, a record of `step` numbers: its first input, their count, and their weights. */
typedef struct {
    int32_t *records;
    rl_size step, kept;
    size_t stride; /* in bytes, between two inputs */
} rl_resize_axis;

RL_INLINE double rl_filter_at(int filter, double x) {
    x = x < 0 ? -x : x;
    if (filter == RL_BILINEAR) return x < 1 ? 1 - x : 0;
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

/* For `kept` of the `outputs`, after `skipped`. Returns the end of its at most 4 * inputs + 9 * kept numbers. */
RL_FUNCTION int32_t *rl_plan_resize(rl_resize_axis *axis, int32_t *records, int filter, int32_t inputs, int32_t outputs,
                                    int32_t skipped, int32_t kept) {
    double scale = (double)inputs / outputs, stretch = scale < 1 ? 1 : scale, shrink = 1 / stretch;
    double reach = (filter == RL_BILINEAR ? 1 : 2) * stretch;
    axis->records = records, axis->step = 2 + 2 * (int32_t)reach + 3, axis->kept = kept;
    double place = scale / 2; /* Pillow adds the steps up, and so their rounding. */
    for (int32_t i = -skipped; filter == RL_NEAREST && i < kept; i++, place += scale) {
        if (i < 0) continue;
        records[0] = (int32_t)rl_least((int32_t)place, inputs - 1), records[1] = 1, records[2] = 1 << RL_WEIGHT_BITS;
        records += axis->step;
    }
    for (int32_t i = 0; filter != RL_NEAREST && i < kept; i++, records += axis->step) {
        double center = (skipped + i + 0.5) * scale, total = 0;
        int32_t first = (int32_t)rl_most((int32_t)(center - reach + 0.5), 0);
        int32_t count = (int32_t)rl_least((int32_t)(center + reach + 0.5), inputs) - first;
        records[0] = first, records[1] = count;
        for (int32_t k = 0; k < count; k++) total += rl_filter_at(filter, (first + k - center + 0.5) * shrink);
        for (int32_t k = 0; k < count; k++) {
            double weight = rl_filter_at(filter, (first + k - center + 0.5) * shrink) / total;
            records[2 + k] = (int32_t)(weight * (1 << RL_WEIGHT_BITS) + (weight < 0 ? -0.5 : 0.5));
        }
    }
    return records;
}

RL_INLINE uint8_t rl_rounded_pixel(int32_t sum) {
    sum += 1 << (RL_WEIGHT_BITS - 1);
    return sum < 0 ? 0 : sum >> RL_WEIGHT_BITS > 255 ? 255 : (uint8_t)(sum >> RL_WEIGHT_BITS);
}

RL_INLINE void rl_resize_line(const rl_resize_axis *along, const uint8_t *line, uint8_t *resized) {
    size_t stride = along->stride;
    for (rl_size i = 0; i < along->kept; i++) {
        const int32_t *record = along->records + i * along->step;
        size_t at = (size_t)record[0] * stride;
        int32_t red = 0, green = 0, blue = 0;
        for (const int32_t *weight = record + 2, *end = weight + record[1]; weight < end; weight++, at += stride) {
            red += line[at] * *weight, green += line[at + 1] * *weight, blue += line[at + 2] * *weight;
        }
        *resized++ = rl_rounded_pixel(red), *resized++ = rl_rounded_pixel(green), *resized++ = rl_rounded_pixel(blue);
    }
}

/* Leaves sums[second->kept][first->kept][3], to be rounded. `line` has room for 3 * first->kept bytes. */
RL_FUNCTION void rl_resize_pixels(const rl_resize_axis *first, const rl_resize_axis *second, const uint8_t *pixels,
                                  uint8_t *line, int32_t *sums) {
    rl_size length = 3 * first->kept;
    for (rl_size i = 0; i < length * second->kept; i++) sums[i] = 0;
    for (rl_size input = second->records[0], unfinished = 0; unfinished < second->kept; input++) {
        rl_resize_line(first, pixels + (size_t)input * second->stride, line);
        for (rl_size output = unfinished; output < second->kept; output++) {
            const int32_t *record = second->records + output * second->step;
            if (record[0] > input) break;
            int32_t weight = record[2 + input - record[0]], *sum = sums + length * output;
            for (rl_size i = 0; i < length; i++) sum[i] += line[i] * weight;
            if (input + 1 == record[0] + record[1]) unfinished = output + 1;
        }
    }
}
