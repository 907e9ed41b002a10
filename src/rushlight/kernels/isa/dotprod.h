/* NEON with dot products of bytes, which only the quantized kernels use. */
#include "kernels/isa/neon.h"

#define RL_HAS_DOT 1
