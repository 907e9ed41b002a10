/* A layer's activation, as a recipe. Its argument is in the first register, and its last instruction is the result. */
#include "kernels/common/epilogue.h"
#include "runtime/c/instructions.h"

RL_FUNCTION void rl_activation_check(rl_machine *m, const rl_epilogue *e) {
    if (rl_is_number(m, &e->activation) && !e->activation) return;
    RL_NEEDS(rl_region_of(m, &e->activation)->place == RL_RECIPE);
    if (!rl_has_parts(m, RL_FUSED_ACTIVATIONS)) return;
    const rl_instruction *each = m->recipe.last.items;
    for (rl_size i = 0; i < m->recipe.last.count; i++) {
        rl_holds(m, rl_operation_of(each[i].code) <= RL_SPLAT || rl_operation_of(each[i].code) >= RL_ARITHMETIC);
    }
}

/* Of rows that are whole vectors. */
RL_FUNCTION void rl_activate_vectors(const rl_recipe *recipe, float *y, rl_size rows, rl_size columns, rl_size step) {
    const rl_instruction *only = recipe->last.items;
    if (recipe->last.count == 1 && rl_is_on_floats(only) && rl_operation_of(only->code) >= RL_ARITHMETIC) {
        rl_grid g[4]; /* Most activations are one instruction, which needs no register. */
        RL_UNROLL for (int i = 0; i < 4; i++) rl_set_grid(g + i, y, step, 1);
        if (rows > 0) rl_calculate(only->code, g, rows, columns);
        return;
    }
    rl_grid tile;
    rl_place_in_loop p;
    p.tile = &tile;
    for (rl_size column = 0; column < columns; column += recipe->lanes) {
        rl_size width = rl_least(columns - column, recipe->lanes), together = (int)recipe->lanes / (int)width;
        for (rl_size row = 0; row < rows; row += together) {
            p.rows = rl_least(together, rows - row);
            rl_set_grid(&tile, y + row * step + column, p.rows > 1 ? step : width, 1);
            rl_follow(recipe, recipe->last, &p, width);
        }
    }
}

RL_FUNCTION void rl_activate_rows(rl_size which, float *y, rl_size rows, rl_size columns, rl_size step) {
    enum { together = 16 };
    if (step == columns) columns *= rows, rows = 1;
    rl_size whole = columns & -RL_LANES, rest = columns - whole;
    rl_activate_vectors((const rl_recipe *)which, y, rows, whole, step);
    for (rl_size row = 0; row < rows && rest; row += together) {
        float ends[together * RL_LANES], *first = y + row * step + whole;
        rl_size count = rl_least(together, rows - row);
        for (rl_size i = 0; i < count; i++) rl_store(ends + i * RL_LANES, rl_load_part(first + i * step, rest));
        rl_activate_vectors((const rl_recipe *)which, ends, 1, count * RL_LANES, 0);
        for (rl_size i = 0; i < count; i++) rl_store_part(first + i * step, rl_load(ends + i * RL_LANES), rest);
    }
}
