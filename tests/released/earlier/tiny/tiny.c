/* tiny: a model compiled by rushlight. It never allocates, prints or aborts, and keeps no global state. */
#ifndef tiny_H_INCLUDED
#define tiny_H_INCLUDED

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The size of tiny.weights, and the memory that one context needs for its state and its work. */
#define tiny_WEIGHTS_BYTES ((size_t)192)
#define tiny_MEMORY_BYTES ((size_t)128)

/* What each function returns. */
enum {
    tiny_OK = 0,
    tiny_BAD_ARGUMENT = 1, /* a null pointer, or a context whose init did not succeed */
    tiny_BAD_WEIGHTS = 2,  /* cut short, another model's, of another format version, or not aligned to 8 bytes */
    tiny_BAD_MEMORY = 3,   /* null, or smaller than tiny_MEMORY_BYTES */
    tiny_BAD_CPU = 4,      /* this processor lacks instructions that the library was built for */
    tiny_BAD_SIZE = 5,     /* a dynamic size is outside its range */
    tiny_BAD_INDEX = 6,    /* an index is out of range; the outputs hold nothing of use */
    tiny_BAD_DIVISOR = 7,  /* an integer was divided by zero; the outputs hold nothing of use */
    tiny_BAD_CALL = 8,     /* a bound C function returned other than 0; the outputs hold nothing of use */
    tiny_BAD_VALUE = 9     /* the data fails one of the model's checks; the outputs hold nothing of use */
};

/* The caller owns it, and its fields are private. One context serves one call at a time. */
typedef struct {
    const void *weights;
    void *memory;
} tiny_context;

/* Checks the processor, the weights and the memory, and sets the initial state. Both must outlive the context. The
   weights are only read, so contexts may share them; they are fastest aligned to 64 bytes, as a mapped file is. */
int tiny_init(tiny_context *context, const void *weights, size_t weights_bytes, void *memory, size_t memory_bytes);

/* These run the model. Tensors are dense and row-major, a bool is one byte, and an output overlaps nothing else. */

/* in_x: float[1][3] */
/* in_step: int64_t[1] */
/* out_scores: float[1][2] */
/* out_next: int64_t[1] */
int tiny_forward(tiny_context *context, const float *in_x, const int64_t *in_step, float *out_scores, int64_t *out_next);

/* Puts the model's state, if it has any, back as init left it. A call that failed may have changed part of it. */
int tiny_reset(tiny_context *context);

#ifdef __cplusplus
}
#endif

#endif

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


#define RL_CPU_CAN_RUN 1
/* What the 128-bit instruction sets share: they have no masked moves. */
#define RL_LANES 4

typedef float rl_vec __attribute__((vector_size(16)));

RL_INLINE rl_vec rl_splat(float x) { return (rl_vec){x, x, x, x}; }

RL_INLINE rl_vec rl_load_part(const float *from, rl_size count) {
    rl_vec x;
    if (count == RL_LANES) __builtin_memcpy(&x, from, sizeof x);
    else x = (rl_vec){from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
    return x;
}

RL_INLINE void rl_store_part(float *to, rl_vec x, rl_size count) {
    if (count == RL_LANES) {
        __builtin_memcpy(to, &x, sizeof x);
        return;
    }
    to[0] = x[0];
    if (count > 1) to[1] = x[1];
    if (count > 2) to[2] = x[2];
}

/* Any processor: the compiler maps four lanes to what it has. vector.h states what each function must do. */

#define RL_TILE_ROWS 5
#define RL_TILE_VECTORS 2

RL_INLINE rl_vec rl_fma(rl_vec a, rl_vec b, rl_vec c) { return a * b + c; }

RL_INLINE rl_vec rl_min(rl_vec a, rl_vec b) {
    __typeof__(a < b) take_a = a < b;
    return (rl_vec)((take_a & (__typeof__(take_a))a) | (~take_a & (__typeof__(take_a))b));
}

RL_INLINE rl_vec rl_max(rl_vec a, rl_vec b) {
    __typeof__(a > b) take_a = a > b;
    return (rl_vec)((take_a & (__typeof__(take_a))a) | (~take_a & (__typeof__(take_a))b));
}

/* The builtin would call libm for errno's sake, so the root is found a bit at a time, correctly rounded. */
RL_FUNCTION float rl_sqrt_by_digits(float x) {
    if (!(x > 0 && x < RL_INFINITY)) return x < 0 ? RL_NAN : x;
    int tiny = x < 0x1p-100f;
    union { float value; uint32_t bits; } word = {tiny ? x * 0x1p48f : x};
    uint32_t exponent = (word.bits >> 23) + 127;
    uint32_t rest = ((word.bits & 0x7fffff) | 0x800000) << (1 + (exponent & 1)), root = 0;
    for (uint32_t bit = 1u << 24; bit; bit >>= 1, rest <<= 1) {
        if (rest < 2 * root + bit) continue;
        rest -= 2 * root + bit;
        root += bit;
    }
    word.bits = (((exponent >> 1) - 1) << 23) + ((root + 1) >> 1);
    return tiny ? word.value * 0x1p-24f : word.value;
}

RL_INLINE rl_vec rl_sqrt(rl_vec x) {
    for (int lane = 0; lane < RL_LANES; lane++) x[lane] = rl_sqrt_by_digits(x[lane]);
    return x;
}


/* Vectors of floats, the same for every instruction set.

   One header from isa/ comes first and supplies:
     RL_LANES                       the floats in an rl_vec
     RL_TILE_ROWS, RL_TILE_VECTORS  the largest GEMM tile whose accumulators stay in registers
     rl_splat, rl_sqrt
     rl_fma(a, b, c)                a * b + c, rounded once or twice
     rl_min(a, b), rl_max(a, b)     NaN if b is NaN; either operand if only a is
     rl_load_part, rl_store_part    touch the first `count` floats, 1 to RL_LANES; a load zeroes the other lanes */

/* Integer lanes. A comparison of vectors gives one, with all bits set where it holds. */
typedef int32_t rl_ints __attribute__((vector_size(sizeof(rl_vec))));

RL_INLINE rl_vec rl_load(const float *from) { return rl_load_part(from, RL_LANES); }
RL_INLINE void rl_store(float *to, rl_vec x) { rl_store_part(to, x, RL_LANES); }

RL_FUNCTION rl_vec rl_load_strided(const float *from, rl_size step, rl_size count) {
    float lanes[RL_LANES];
    for (rl_size lane = 0; lane < count; lane++) lanes[lane] = from[lane * step];
    return rl_load_part(lanes, count);
}

/* The floats that logic on three vectors made. Clang, up to 22 at least, gets the truth table wrong when it merges
   such logic and a later choice into one AVX-512 instruction (llvm-project pull 209782), so this keeps them apart. */
RL_INLINE rl_vec rl_from_logic(rl_ints bits) {
#if defined(__clang__) && RL_LANES == 16
    __asm__("" : "+v"(bits));
#endif
    return (rl_vec)bits;
}

RL_INLINE rl_vec rl_select(rl_ints where, rl_vec yes, rl_vec no) {
    return rl_from_logic((where & (rl_ints)yes) | (~where & (rl_ints)no));
}

/* Set in the first `count` lanes. */
RL_INLINE rl_ints rl_first_lanes(rl_size count) {
    rl_ints index = {0};
    RL_UNROLL for (int lane = 0; lane < RL_LANES; lane++) index[lane] = lane;
    return index < (int32_t)count;
}

RL_INLINE rl_vec rl_abs(rl_vec x) { return (rl_vec)((rl_ints)x & INT32_MAX); }

RL_INLINE rl_vec rl_copysign(rl_vec magnitude, rl_vec sign) {
    return rl_from_logic(((rl_ints)magnitude & INT32_MAX) | ((rl_ints)sign & INT32_MIN));
}

/* These three keep NaN, as PyTorch does. */
RL_INLINE rl_vec rl_clamp(rl_vec x, rl_vec low, rl_vec high) { return rl_min(high, rl_max(low, x)); }
RL_INLINE rl_vec rl_minimum(rl_vec a, rl_vec b) { return rl_select(a != a, a, rl_min(a, b)); }
RL_INLINE rl_vec rl_maximum(rl_vec a, rl_vec b) { return rl_select(a != a, a, rl_max(a, b)); }

/* Exchanges each lane with the one `distance` away, a constant power of two. */
RL_INLINE rl_vec rl_swap_lanes(rl_vec x, int distance) {
    rl_vec swapped = x;
    RL_UNROLL for (int lane = 0; lane < RL_LANES; lane++) swapped[lane] = x[lane ^ distance];
    return swapped;
}

RL_INLINE float rl_sum_lanes(rl_vec x) {
    RL_UNROLL for (int distance = RL_LANES / 2; distance; distance /= 2) x += rl_swap_lanes(x, distance);
    return x[0];
}

/* May pass over a NaN. */
RL_INLINE float rl_max_lanes(rl_vec x) {
    RL_UNROLL for (int distance = RL_LANES / 2; distance; distance /= 2) x = rl_max(rl_swap_lanes(x, distance), x);
    return x[0];
}

/* What generated loops need beyond C's operators. */

/* Adds to `sum` and keeps in `lost` exactly what rounding took, so that long sums stay accurate.
   It serves scalars and vectors alike. `lost` is NaN once the sum is not finite. */
#define RL_ACCUMULATE(sum, lost, value)                                     \
    do {                                                                    \
        __typeof__(sum) term = (value), next = (sum) + term, taken = next - (sum); \
        (lost) += ((sum) - (next - taken)) + (term - taken);                \
        (sum) = next;                                                       \
    } while (0)

RL_INLINE rl_vec rl_settled(rl_vec sum, rl_vec lost) { return rl_select(lost == lost, sum + lost, sum); }

RL_INLINE rl_ints rl_splat_flag(int flag) { return (rl_ints){0} - flag; }

RL_FUNCTION rl_ints rl_load_flags(const uint8_t *from, rl_size step, rl_size count) {
    rl_ints flags = {0};
    if (step == 1 && count == RL_LANES) {
        uint8_t bytes __attribute__((vector_size(RL_LANES)));
        __builtin_memcpy(&bytes, from, sizeof bytes);
        flags = __builtin_convertvector(bytes, rl_ints);
    } else {
        for (rl_size lane = 0; lane < count; lane++) flags[lane] = from[lane * step];
    }
    return flags != 0;
}

/* C leaves it undefined when the value does not fit. */
#define RL_TO_INTEGER(x) ((x) >= -0x1p63f && (x) < 0x1p63f ? (int64_t)(x) : INT64_MIN)

/* Functions, because compilers warn of a comparison that its types or operands already decide. */
RL_INLINE int rl_eq(int64_t a, int64_t b) { return a == b; }
RL_INLINE int rl_ne(int64_t a, int64_t b) { return a != b; }
RL_INLINE int rl_lt(int64_t a, int64_t b) { return a < b; }
RL_INLINE int rl_le(int64_t a, int64_t b) { return a <= b; }

/* C traps on the most negative number over -1, where PyTorch wraps. The divisor is not 0. */
RL_INLINE int64_t rl_quotient(int64_t a, int64_t b) { return b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b; }
RL_INLINE int64_t rl_remainder(int64_t a, int64_t b) { return b == -1 ? 0 : a % b; }


#define RL_ACTIVATIONS 0
/* The model's own activations, of which there are RL_ACTIVATIONS. This function is generated. */
RL_INLINE rl_vec rl_activation(rl_size which, rl_vec x);

RL_FUNCTION void rl_activate_rows(rl_size which, float *y, rl_size rows, rl_size columns, rl_size step) {
    for (rl_size row = 0; row < rows; row++, y += step) {
        for (rl_size column = 0; column < columns; column += RL_LANES) {
            rl_size lanes = rl_least(columns - column, RL_LANES);
            rl_store_part(y + column, rl_activation(which, rl_load_part(y + column, lanes)), lanes);
        }
    }
}


typedef struct {
    rl_size extent1;
    float *at0;
    rl_size step0_0;
    const float *at1;
    const float *at2;
    rl_size step2_0;
    rl_size step2_1;
} rl_loop1_args;

RL_FUNCTION int rl_loop1(const rl_loop1_args *a, rl_size begin, rl_size end) {
    rl_size extent1 = a->extent1;
    float *at0 = a->at0;
    rl_size step0_0 = a->step0_0;
    const float *at1 = a->at1;
    const float *at2 = a->at2;
    rl_size step2_0 = a->step2_0;
    rl_size step2_1 = a->step2_1;
    for (rl_size i0 = begin; i0 < end; i0++) {
        rl_vec total = rl_splat(0.0f), lost = rl_splat(0.0f);
        unsigned terms = 0;
        for (rl_size i1 = 0; i1 < extent1; i1 += RL_LANES) {
            rl_size lanes = rl_least(extent1 - i1, RL_LANES);
            rl_vec v0 = rl_load_part(at1 + (i1), lanes);
            rl_vec v1 = rl_load_strided(at2 + (i0 * step2_0 + i1 * step2_1), step2_1, lanes);
            rl_vec v2 = v0 * v1;
            RL_ACCUMULATE(total, lost, rl_select(rl_first_lanes(lanes), v2, rl_splat(0.0f)));
            if (++terms % 32768 == 0) total = rl_settled(total, lost), lost = rl_splat(0.0f);
        }
        total = rl_settled(total, lost);
        RL_UNROLL for (int distance = RL_LANES / 2; distance; distance /= 2) total = total + rl_swap_lanes(total, distance);
        rl_vec v3 = total;
        rl_store_part(at0 + (i0 * step0_0), v3, 1);
    }
    return RL_OK;
}

typedef struct {
    float *at0;
    const float *at1;
    const float *at2;
} rl_loop2_args;

RL_FUNCTION int rl_loop2(const rl_loop2_args *a, rl_size begin, rl_size end) {
    float *at0 = a->at0;
    const float *at1 = a->at1;
    const float *at2 = a->at2;
    for (rl_size i0 = begin; i0 < end; i0 += RL_LANES) {
        rl_size lanes = rl_least(end - i0, RL_LANES);
        rl_vec v0 = rl_load_part(at1 + (i0), lanes);
        rl_vec v1 = rl_load_part(at2 + (i0), lanes);
        rl_vec v2 = v0 + v1;
        rl_store_part(at0 + (i0), v2, lanes);
    }
    return RL_OK;
}

typedef struct {
    int64_t *at0;
    const int64_t *at1;
} rl_loop3_args;

RL_FUNCTION int rl_loop3(const rl_loop3_args *a, rl_size begin, rl_size end) {
    int64_t *at0 = a->at0;
    const int64_t *at1 = a->at1;
    for (rl_size i0 = begin; i0 < end; i0++) {
        int64_t v0 = *(at1);
        int64_t v1 = 1;
        int64_t v2 = (int64_t)((uint64_t)v0 + (uint64_t)v1);
        *(at0 + (i0)) = v2;
    }
    return RL_OK;
}

RL_INLINE rl_vec rl_activation(rl_size which, rl_vec x) {
    (void)which;
    return x;
}

typedef union {
    rl_size none;
    rl_loop1_args rl_loop1;
    rl_loop2_args rl_loop2;
    rl_loop3_args rl_loop3;
} rl_arguments;

static int rl_dispatch(rl_size kernel, const rl_arguments *a, rl_size begin, rl_size end) {
    switch (kernel) {
        case 1: return rl_loop1(&a->rl_loop1, begin, end);
        case 2: return rl_loop2(&a->rl_loop2, begin, end);
        case 3: return rl_loop3(&a->rl_loop3, begin, end);
    }
    return RL_OK;
}

/* Runs a table of steps. Each is a kernel's number, its amount of work, a count, and that many arguments.

   An argument is a number plus, perhaps, a slot: the address of the weights, the workspace, an input or an output,
   or a dynamic size. Numbers take seven bits a byte, low bits first, and the top bit says that more follow.
   The lowest bit of an argument says that a slot's index follows, and the next that the rest is complemented. */

RL_INLINE uint64_t rl_read_number(const uint8_t **table) {
    uint64_t number = *(*table)++;
    if (number < 0x80) return number;
    number &= 0x7f;
    for (int shift = 7;; shift += 7) {
        uint64_t byte = *(*table)++;
        number |= (byte & 0x7f) << shift;
        if (byte < 0x80) return number;
    }
}

RL_INLINE uintptr_t rl_read_argument(const uint8_t **table, const uintptr_t *slots) {
    uint64_t code = rl_read_number(table);
    uintptr_t number = (uintptr_t)(code & 2 ? ~(code >> 2) : code >> 2);
    return code & 1 ? number + slots[rl_read_number(table)] : number;
}

/* A profiler defines this to read a clock. */
#ifndef RL_STEP_BOUNDARY
#define RL_STEP_BOUNDARY(next_step)
#endif

/* rl_arguments and rl_dispatch are generated. Kernel 0 ends a run. */
static int rl_run(const uint8_t *table, const uintptr_t *slots) {
    RL_STEP_BOUNDARY(table);
    for (rl_size kernel; (kernel = (rl_size)rl_read_number(&table));) {
        rl_arguments arguments;
        rl_size work = (rl_size)rl_read_argument(&table, slots), count = (rl_size)rl_read_number(&table);
        for (rl_size i = 0; i < count; i++) {
            uintptr_t word = rl_read_argument(&table, slots);
            __builtin_memcpy((char *)&arguments + i * (rl_size)sizeof word, &word, sizeof word);
        }
        int status = work ? rl_dispatch(kernel, &arguments, 0, work) : RL_OK;
        if (status != RL_OK) return status;
        RL_STEP_BOUNDARY(table);
    }
    return RL_OK;
}

/* Whether `weights` is whole and starts with `header`, which holds the format's version and the model's fingerprint. */
RL_INLINE int rl_weights_match(const void *weights, size_t bytes, size_t needed, const uint8_t *header, size_t length) {
    if (!weights || (uintptr_t)weights % 8 || bytes < needed) return 0;
    for (size_t i = 0; i < length; i++) {
        if (((const uint8_t *)weights)[i] != header[i]) return 0;
    }
    return 1;
}

/* Takes a size from the data, if it is in range. */
RL_INLINE int rl_settle(rl_size *size, int64_t value, int64_t low, int64_t high) {
    *size = (rl_size)value;
    return value >= low && value <= high && *size == value;
}


static const uint8_t rl_weights_header[] = {82, 85, 83, 72, 76, 87, 84, 83, 1, 0, 0, 0, 0, 0, 0, 0, 192, 0, 0, 0, 0, 0, 0, 0, 158, 40, 4, 42, 129, 91, 214, 2, 193, 68, 77, 158, 121, 35, 35, 57};

static const uint8_t rl_steps[] = {
    /* model (tiny.py:6): aten.sum.dim_IntList by rl_loop1 */
    1, 8, 7, 12, 1, 1, 4, 1, 2, 129, 2, 0, 4, 8,
    /* model (tiny.py:6): aten.add.Tensor by rl_loop2 */
    2, 8, 3, 1, 4, 1, 1, 129, 4, 0,
    /* model (tiny.py:6): aten.add.Tensor by rl_loop3 */
    3, 4, 2, 1, 5, 1, 3,
    0,
};

int tiny_init(tiny_context *context, const void *weights, size_t weights_bytes, void *memory, size_t memory_bytes) {
    if (!context) return RL_BAD_ARGUMENT;
    context->weights = NULL;
    if (!RL_CPU_CAN_RUN) return RL_BAD_CPU;
    if (!rl_weights_match(weights, weights_bytes, tiny_WEIGHTS_BYTES, rl_weights_header, sizeof rl_weights_header)) {
        return RL_BAD_WEIGHTS;
    }
    if (!memory || memory_bytes < tiny_MEMORY_BYTES) return RL_BAD_MEMORY;
    context->weights = weights;
    context->memory = (char *)memory + (0 - (uintptr_t)memory) % 64;
    return RL_OK;
}

int tiny_forward(tiny_context *context, const float *in_x, const int64_t *in_step, float *out_scores, int64_t *out_next) {
    if (!context || !context->weights) return RL_BAD_ARGUMENT;
    if (!in_x) return RL_BAD_ARGUMENT;
    if (!in_step) return RL_BAD_ARGUMENT;
    if (!out_scores) return RL_BAD_ARGUMENT;
    if (!out_next) return RL_BAD_ARGUMENT;
    int status;
    uintptr_t slots[6];
    slots[0] = (uintptr_t)context->weights;
    slots[1] = (uintptr_t)context->memory;
    slots[2] = (uintptr_t)in_x;
    slots[3] = (uintptr_t)in_step;
    slots[4] = (uintptr_t)out_scores;
    slots[5] = (uintptr_t)out_next;
    if ((status = rl_run(rl_steps + 0, slots))) return status;
    return RL_OK;
}

int tiny_reset(tiny_context *context) { return context && context->weights ? RL_OK : RL_BAD_ARGUMENT; }
