/* NEON with products of 2x8 matrices of bytes, one unsigned and one signed. Only the quantized kernels use them. */
#include "kernels/isa/dotprod.h"

#define RL_CAN_RUN_I8MM rl_has_features(RL_HAS_DOTPROD | RL_HAS_I8MM)
#define RL_I8MM 1
