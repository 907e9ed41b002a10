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

/* Hides where a word came from, so that the compiler derives nothing else from it, nor it from anything else. */
#if defined(__x86_64__) || defined(__aarch64__) || defined(__ARM_NEON)
#define RL_KEEP_IN_REGISTER(word) __asm__("" : "+r"(word))
#else
#define RL_KEEP_IN_REGISTER(word) ((void)0)
#endif

/* A kernel's preconditions, which the planner or a reach check has seen to. Only sanitizer builds test them. */
#if defined(__has_feature)
#define RL_IS_SANITIZED __has_feature(address_sanitizer)
#elif defined(__SANITIZE_ADDRESS__)
#define RL_IS_SANITIZED 1
#else
#define RL_IS_SANITIZED 0
#endif
#if RL_IS_SANITIZED
#define RL_ASSERT(condition) ((condition) ? (void)0 : __builtin_trap())
#else
#define RL_ASSERT(condition) ((void)0)
#endif

/* A profiler defines these to read a clock: between steps, and where a thread takes a range of units. */
#ifndef RL_STEP_BOUNDARY
#define RL_STEP_BOUNDARY(next_step)
#endif
#ifndef RL_RANGE_BOUNDARY
#define RL_RANGE_BOUNDARY()
#endif

#define RL_ALIGNMENT 64 /* of buffers and weights: a cache line, and the widest vector */
#define RL_INFINITY __builtin_inff()
#define RL_NAN __builtin_nanf("")

/* Each library's header gives these under its own name. */
enum {
    RL_OK, RL_BAD_ARGUMENT, RL_BAD_WEIGHTS, RL_BAD_MEMORY, RL_BAD_CPU,
    RL_BAD_SIZE, RL_BAD_INDEX, RL_BAD_DIVISOR, RL_BAD_CALL, RL_BAD_VALUE
};

/* A size, a stride in elements or an offset. It is as wide as a pointer. */
typedef intptr_t rl_size;

/* Weights need only be aligned to 4 bytes, as an asset is in an Android app. Any operand may be a weight, so elements
   of 8 bytes are read through these types, which keep a compiler from counting on more. */
#define RL_WEIGHTS_ALIGNMENT 4
typedef int64_t rl_loose_int64 __attribute__((aligned(4)));
typedef double rl_loose_double __attribute__((aligned(4)));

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

/* Assigning a struct might call memcpy. */
RL_INLINE void rl_copy_words(void *to, const void *from, size_t bytes) {
    for (size_t i = 0; i < bytes; i += sizeof(rl_size)) {
        __builtin_memcpy((char *)to + i, (const char *)from + i, sizeof(rl_size));
    }
}

/* Sets how this thread rounds and whether it flushes subnormals, if `mode` is not null. Returns how it was. */
RL_INLINE size_t rl_swap_float_mode(const size_t *mode) {
#if defined(__x86_64__)
    uint32_t before, after = mode ? (uint32_t)*mode : 0;
    __asm__ volatile("stmxcsr %0" : "=m"(before));
    if (mode) __asm__ volatile("ldmxcsr %0" : : "m"(after) : "memory");
#elif defined(__aarch64__)
    size_t before;
    __asm__ volatile("mrs %0, fpcr" : "=r"(before));
    if (mode) __asm__ volatile("msr fpcr, %0" : : "r"(*mode) : "memory");
#elif defined(__arm__) && defined(__ARM_FP)
    size_t before;
    __asm__ volatile("vmrs %0, fpscr" : "=r"(before));
    if (mode) __asm__ volatile("vmsr fpscr, %0" : : "r"(*mode) : "memory");
#else
    size_t before = 0;
    (void)mode;
#endif
    return before;
}

/* Makes subnormal results zero on x86, where each can cost a hundred cycles. Returns the mode to put back. */
RL_INLINE size_t rl_flush_subnormals(void) {
    size_t before = rl_swap_float_mode(NULL);
#if defined(__x86_64__)
    size_t flushing = before | 1u << 15;
    rl_swap_float_mode(&flushing);
#endif
    return before;
}

RL_INLINE rl_size rl_least(rl_size a, rl_size b) { return a < b ? a : b; }
RL_INLINE rl_size rl_most(rl_size a, rl_size b) { return a > b ? a : b; }

/* How many blocks cover `count` items. */
RL_INLINE rl_size rl_blocks(rl_size count, rl_size block) { return (count + block - 1) / block; }

/* Python's division, for expressions of dynamic sizes. Only an empty tensor's sizes are divided by 0. */
RL_INLINE int64_t rl_floor_divide(int64_t a, int64_t b) { return b ? a / b - (a % b != 0 && (a < 0) != (b < 0)) : 0; }
RL_INLINE int64_t rl_modulo(int64_t a, int64_t b) { return a - rl_floor_divide(a, b) * b; }

/* Where a size has 32 bits, these keep all 64 of an argument that has them. */
#if INTPTR_MAX < INT64_MAX
RL_INLINE int64_t rl_wide_least(int64_t a, int64_t b) { return a < b ? a : b; }
RL_INLINE int64_t rl_wide_most(int64_t a, int64_t b) { return a > b ? a : b; }
RL_INLINE int64_t rl_wide_blocks(int64_t count, int64_t block) { return (count + block - 1) / block; }

#define RL_BY_WIDTH(narrow, wide, a, b) __builtin_choose_expr(sizeof((a) + (b)) == sizeof(int64_t), wide, narrow)(a, b)
#define rl_least(a, b) RL_BY_WIDTH(rl_least, rl_wide_least, a, b)
#define rl_most(a, b) RL_BY_WIDTH(rl_most, rl_wide_most, a, b)
#define rl_blocks(count, block) RL_BY_WIDTH(rl_blocks, rl_wide_blocks, count, block)
#endif
