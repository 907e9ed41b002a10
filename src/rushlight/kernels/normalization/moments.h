/* The sums behind a mean and a variance. */
#include "kernels/loops.h"

#define RL_SUMMED_RUN 8 /* vectors. Runs overlap in the processor, and adding them up loses next to nothing. */

/* Sums (x - center) and, unless `squares` is null, its square. */
RL_INLINE float rl_moments(const float *x, rl_size count, float center, float *squares) {
    rl_vec all_sums = rl_splat(0), all_squares = all_sums, lost = all_sums;
    rl_size whole = count & -RL_LANES, i = 0;
    if (whole < count) {
        all_sums = rl_select(rl_first_lanes(count - whole), rl_load_part(x + whole, count - whole) - center, all_sums);
        all_squares = all_sums * all_sums;
    }
    while (i < whole) {
        rl_vec sums = rl_splat(0), own_squares = sums;
        for (rl_size end = rl_least(whole, i + RL_SUMMED_RUN * RL_LANES); i < end; i += RL_LANES) {
            rl_vec distance = rl_load(x + i) - center;
            sums += distance, own_squares = rl_fma(distance, distance, own_squares);
        }
        all_sums += sums;
        if (whole <= 16 * RL_SUMMED_RUN * RL_LANES) all_squares += own_squares;
        else rl_add_closely(&all_squares, &lost, own_squares);
    }
    if (squares) *squares = rl_sum_lanes(all_squares);
    return rl_sum_lanes(all_sums);
}
