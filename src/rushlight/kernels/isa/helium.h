/* A microcontroller with Helium, which its float products and its integer layers use. All else is scalar: Helium flushes
   subnormals, and Clang 22 makes its comparisons of floats true for NaN. */
#include "kernels/isa/scalar.h"

#define RL_HELIUM 1
