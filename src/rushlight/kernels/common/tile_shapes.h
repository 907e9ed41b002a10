/* The parts of kernels, mostly shapes of register tile, that a library links only where it uses them.
   A plainer one stands in for most. For the others, the kernel's check must refuse a step that needs one. */
enum {
    RL_FULL_TILE = 1, RL_SHORT_TILE = 2, RL_NARROW_TILE = 4, RL_ONE_ROW_TILE = 8, RL_TWO_ROW_TILE = 16,
    RL_THREE_ROW_TILE = 32, RL_PLANAR_TILE = 64, RL_FOUR_PLANE_TILE = 128, RL_THREE_PLANE_TILE = 256,
    RL_TWO_PLANE_TILE = 512, RL_MAXIMA_TILE = 1024, RL_AVERAGES_TILE = 2048, RL_UNSTAGED_TILE = 4096,
    RL_PART_PANEL_TILE = 8192, RL_LOGARITHMS_TILE = 16384, RL_BYTES_3X3_TILE = 32768, RL_BOTH_PHASES_TILE = 65536,
    RL_ONE_PHASE_TILE = 131072, RL_TURNED_ROWS_TILE = 262144, RL_SEVERAL_DOTS_TILE = 524288,
    RL_UNSTRIDED_TILE = 1048576
};
#ifndef RL_TILE_SHAPES
#define RL_TILE_SHAPES (-1) /* all */
#endif
#define RL_LINKS(shape) (!RL_COMPACT && ((RL_TILE_SHAPES) & (shape)) != 0)
