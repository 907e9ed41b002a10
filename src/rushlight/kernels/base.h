/* What every kernel shares, whatever the instruction set. */
#include <stddef.h>
#include <stdint.h>

#if defined(__FAST_MATH__)
#error "compile without -ffast-math: the kernels rely on NaN, infinity and the order of additions"
#endif

/* Nothing is exported and anything may go unused, so the compiler keeps only what a model reaches. */
#define RL_INLINE static inline __attribute__((always_inline, unused))
#define RL_FUNCTION static __attribute__((noinline, unused))
#if defined(__clang__)
#define RL_UNROLL _Pragma("clang loop unroll(full)")
#else
#define RL_UNROLL _Pragma("GCC unroll 16")
#endif

#define RL_INFINITY __builtin_inff()
#define RL_NAN __builtin_nanf("")

/* Each library's header gives these under its own name. */
enum {
    RL_OK, RL_BAD_ARGUMENT, RL_BAD_WEIGHTS, RL_BAD_MEMORY, RL_BAD_CPU,
    RL_BAD_SIZE, RL_BAD_INDEX, RL_BAD_DIVISOR, RL_BAD_CALL, RL_BAD_VALUE
};

/* A size, a stride in elements or an offset. It is as wide as a pointer. */
typedef intptr_t rl_size;

/* A float among a kernel's arguments, as its bits, so that every argument is one word. */
typedef intptr_t rl_real;

RL_INLINE float rl_real_value(rl_real bits) {
    union { uint32_t bits; float value; } word = {(uint32_t)bits};
    return word.value;
}

RL_INLINE rl_real rl_real_bits(float value) {
    union { float value; int32_t bits; } word = {value};
    return word.bits;
}

RL_INLINE rl_size rl_least(rl_size a, rl_size b) { return a < b ? a : b; }
RL_INLINE rl_size rl_most(rl_size a, rl_size b) { return a > b ? a : b; }

/* How many blocks cover `count` items. */
RL_INLINE rl_size rl_blocks(rl_size count, rl_size block) { return (count + block - 1) / block; }

/* Python's division, for expressions of dynamic sizes. Only an empty tensor's sizes are divided by 0. */
RL_INLINE rl_size rl_floor_divide(rl_size a, rl_size b) { return b ? a / b - (a % b != 0 && (a < 0) != (b < 0)) : 0; }
RL_INLINE rl_size rl_modulo(rl_size a, rl_size b) { return a - rl_floor_divide(a, b) * b; }
