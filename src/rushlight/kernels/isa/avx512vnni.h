/* AVX-512 with dot products of bytes, which only the quantized kernels use. */
#include "kernels/isa/avx512.h"

#define RL_HAS_DOT 1
