/* Integer products on Arm. A tile's rows are first copied to a stage, tap after tap, in the form that the processor
   multiplies. That is done once for all its columns, and the inner loop then knows nothing of taps.

   Each kind of processor supplies:
     rl_row_stage, RL_STAGED_QUADS                   room for so many quads of RL_DOT_ROWS rows
     rl_stage_quads(u, stage, at, rows, k, n)    copies n quads of each row, from quad k on, to the stage's quad `at`
     rl_multiply_stage(u, stage, b, n, sharing)  the unit's sums = so_far + n quads of the stage * b */
#include "kernels/quantized/arm/dsp_tile.h"
#include "kernels/quantized/arm/helium_tile.h"
#include "kernels/quantized/arm/neon_tile.h"
#include "kernels/quantized/arm/scalar_tile.h"

#if defined(RL_STAGED_QUADS)
RL_INLINE void rl_dot_rows(rl_int8_unit *u, int sharing) {
    rl_row_stage stage;
    const int8_t *b = u->b;
    for (rl_size tap = 0, k = 0, staged; tap < u->taps; b += staged * RL_QUAD_BYTES) {
        for (staged = 0; tap < u->taps && staged < RL_STAGED_QUADS;) {
            rl_size count = rl_least(u->quads - k, RL_STAGED_QUADS - staged);
            rl_stage_quads(u, &stage, staged, u->a + tap * RL_DOT_ROWS, k, count);
            staged += count, k += count;
            if (k == u->quads) k = 0, tap++;
        }
        rl_multiply_stage(u, &stage, b, staged, sharing);
        u->so_far = u->sums, u->so_far_step = RL_COLUMN_BLOCK;
    }
}
#endif
