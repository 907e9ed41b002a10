/* y = clamp(x + other), on rows of quantized values. With no `other` it dequantizes, rescales or moves x.
   A unit of work is one row. */
#include "kernels/quantized/qvalues.h"

#define RL_ADD_BLOCK 256

typedef struct {
    const uint8_t *x, *other;
    rl_size columns, x_step, other_step, y_step, x_zero, other_zero;
    rl_real x_scale, other_scale, low, high;
    rl_result result;
} rl_int8_add_args;

RL_FUNCTION void rl_int8_add(const rl_int8_add_args *a, rl_size begin, rl_size end) {
    float block[RL_ADD_BLOCK], x_scale = rl_real_value(a->x_scale), other_scale = rl_real_value(a->other_scale);
    rl_vec low = rl_splat(rl_real_value(a->low)), high = rl_splat(rl_real_value(a->high));
    for (rl_size row = begin; row < end; row++) {
        for (rl_size first = 0; first < a->columns; first += RL_ADD_BLOCK) {
            const uint8_t *x = a->x + row * a->x_step + first;
            const uint8_t *other = a->other ? a->other + row * a->other_step + first : NULL;
            rl_size count = rl_least(a->columns - first, RL_ADD_BLOCK), at = row * a->y_step + first;
            float *y = a->result.y ? a->result.y + at : block;
            for (rl_size i = 0; i < count; i += RL_LANES) {
                rl_vec sum = rl_decode(x + i, a->x_zero, x_scale);
                if (other) sum += rl_decode(other + i, a->other_zero, other_scale);
                rl_store_part(y + i, rl_clamp(sum, low, high), rl_least(count - i, RL_LANES));
            }
            rl_encode_result(&a->result, y, at, count);
        }
    }
}
