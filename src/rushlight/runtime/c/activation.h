/* A layer's activation, as a recipe. It finds its argument in the first register, and leaves its result there. */
#include "kernels/common/epilogue.h"
#include "runtime/c/instructions.h"

RL_FUNCTION void rl_activation_check(rl_machine *m, const rl_epilogue *e) {
    if (rl_is_number(m, &e->activation) && !e->activation) return;
    RL_NEEDS(rl_region_of(m, &e->activation)->place == RL_RECIPE);
    const rl_instruction *each = m->recipe.last.items;
    for (rl_size i = 0; i < m->recipe.last.count; i++) {
        rl_holds(m, rl_operation_of(each[i].code) <= RL_SPLAT || rl_operation_of(each[i].code) >= RL_ARITHMETIC);
    }
}

/* Moves the vectors of as many rows as fit to the first register, or back. Returns how many lanes they take. */
RL_INLINE rl_size rl_move_tile(float *x, float *y, rl_size rows, rl_size columns, rl_size step, int is_back) {
    rl_size taken = 0;
    for (rl_size row = 0; row < rows; row++, y += step) {
        rl_size column = 0, lanes = columns & (RL_LANES - 1);
        for (; column + RL_LANES <= columns; column += RL_LANES, taken += RL_LANES)
            rl_store(is_back ? y + column : x + taken, rl_load(is_back ? x + taken : y + column));
        if (!lanes) continue;
        if (is_back) rl_store_part(y + column, rl_load(x + taken), lanes);
        else rl_store(x + taken, rl_load_part(y + column, lanes));
        taken += RL_LANES;
    }
    return taken;
}

RL_FUNCTION void rl_activate_rows(rl_size which, float *y, rl_size rows, rl_size columns, rl_size step) {
    const rl_recipe *recipe = (const rl_recipe *)which;
    float *x = (float *)recipe->registers;
    if (step == columns) columns *= rows, rows = 1;
    for (rl_size column = 0; column < columns; column += recipe->lanes) {
        rl_size width = rl_least(columns - column, recipe->lanes);
        rl_size together = (int)recipe->lanes / (int)(rl_blocks(width, RL_LANES) * RL_LANES);
        for (rl_size row = 0; row < rows; row += together) {
            float *tile = y + row * step + column;
            rl_size height = rl_least(together, rows - row);
            rl_follow(recipe, recipe->last, NULL, rl_move_tile(x, tile, height, width, step, 0));
            rl_move_tile(x, tile, height, width, step, 1);
        }
    }
}
