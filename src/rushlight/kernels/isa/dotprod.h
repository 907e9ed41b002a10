/* NEON with dot products of bytes, which only the quantized kernels use. */
#include "kernels/isa/neon.h"

#define RL_CAN_RUN_DOTPROD rl_has_features(RL_HAS_DOTPROD)
#define RL_DOTPROD 1
