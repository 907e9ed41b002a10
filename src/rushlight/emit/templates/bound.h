/* The C functions that ${name}.c calls. One that was bound with its source is inside the library, and the
   application defines any other. Each returns 0, or anything else to fail the run with ${name}_BAD_CALL.

   A tensor is its elements, dense and row-major, its rank and its shape. A list is its items and their count.
   An absent tensor, list or string is NULL, an absent double is NaN, and an absent integer is INT64_MIN. */
#ifndef ${name}_BOUND_H_INCLUDED
#define ${name}_BOUND_H_INCLUDED

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

${prototypes}

#ifdef __cplusplus
}
#endif

#endif
