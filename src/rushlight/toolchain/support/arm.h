/* What Arm's run-time ABI asks for on a core with 32-bit integers. All of it passes its numbers in integer registers,
   so floats and doubles go by their bits. */
#include "soft_double.h"

#define RL_ALIAS(name, of) static __typeof__(of) name __attribute__((used, alias(#of)))

/* No wchar_t or enum crosses the API, and saying so lets firmware with any size of either link the archive. */
__asm__(".eabi_attribute Tag_ABI_PCS_wchar_t, 0\n.eabi_attribute Tag_ABI_enum_size, 0");

RL_SUPPORT void __aeabi_memcpy(void *to, const void *from, size_t count) { memcpy(to, from, count); }
RL_SUPPORT void __aeabi_memset(void *to, size_t count, int byte) { memset(to, byte, count); }
RL_SUPPORT void __aeabi_memclr(void *to, size_t count) { memset(to, 0, count); }
RL_ALIAS(__aeabi_memcpy4, __aeabi_memcpy);
RL_ALIAS(__aeabi_memcpy8, __aeabi_memcpy);
RL_ALIAS(__aeabi_memset4, __aeabi_memset);
RL_ALIAS(__aeabi_memset8, __aeabi_memset);
RL_ALIAS(__aeabi_memclr4, __aeabi_memclr);
RL_ALIAS(__aeabi_memclr8, __aeabi_memclr);

/* In halves, or the compiler would call these very functions. */
RL_SUPPORT uint64_t __aeabi_llsl(uint64_t x, int by) {
    uint32_t low = (uint32_t)x, high = (uint32_t)(x >> 32);
    if (by & 32) high = low, low = 0;
    if (by &= 31) high = high << by | low >> (32 - by), low <<= by;
    return (uint64_t)high << 32 | low;
}

RL_SUPPORT uint64_t __aeabi_llsr(uint64_t x, int by) {
    uint32_t low = (uint32_t)x, high = (uint32_t)(x >> 32);
    if (by & 32) low = high, high = 0;
    if (by &= 31) low = low >> by | high << (32 - by), high >>= by;
    return (uint64_t)high << 32 | low;
}

RL_SUPPORT uint64_t __aeabi_lasr(uint64_t x, int by) {
    uint64_t signs = 0 - (x >> 63);
    return __aeabi_llsr(x ^ signs, by) ^ signs;
}

#if !defined(__ARM_FEATURE_IDIV)
/* The remainder is the upper half. */
RL_SUPPORT uint64_t __aeabi_uidivmod(uint32_t a, uint32_t b) {
    uint32_t quotient = 0, bit = 1;
    while (b <= a >> 1 && bit) b <<= 1, bit <<= 1;
    for (; bit; b >>= 1, bit >>= 1) {
        if (a >= b) a -= b, quotient |= bit;
    }
    return (uint64_t)a << 32 | quotient;
}

RL_SUPPORT uint64_t __aeabi_idivmod(int32_t a, int32_t b) {
    uint64_t found = __aeabi_uidivmod(a < 0 ? 0 - (uint32_t)a : (uint32_t)a, b < 0 ? 0 - (uint32_t)b : (uint32_t)b);
    uint32_t quotient = (uint32_t)found, rest = (uint32_t)(found >> 32);
    return (uint64_t)(a < 0 ? 0 - rest : rest) << 32 | ((a ^ b) < 0 ? 0 - quotient : quotient);
}

RL_ALIAS(__aeabi_uidiv, __aeabi_uidivmod);
RL_ALIAS(__aeabi_idiv, __aeabi_idivmod);
#endif

/* The quotient and the remainder. As a vector, they come back in four registers. */
typedef uint64_t rl_division __attribute__((vector_size(16)));
#define RL_DIVIDES RL_SUPPORT __attribute__((pcs("aapcs"))) rl_division

RL_DIVIDES __aeabi_uldivmod(uint64_t a, uint64_t b) {
    if (!((a | b) >> 32)) return (rl_division){(uint32_t)a / (uint32_t)b, (uint32_t)a % (uint32_t)b};
    uint64_t rest = 0;
    for (int bit = 0; bit < 64; bit++) { /* The quotient moves into `a` as that moves out. */
        int carries = rest >> 63;
        rest = rest << 1 | a >> 63, a <<= 1;
        if (carries || rest >= b) rest -= b, a |= 1;
    }
    return (rl_division){a, rest};
}

RL_DIVIDES __aeabi_ldivmod(int64_t a, int64_t b) {
    rl_division found = __aeabi_uldivmod(rl_magnitude(a), rl_magnitude(b));
    return (rl_division){(a < 0) != (b < 0) ? 0 - found[0] : found[0], a < 0 ? 0 - found[1] : found[1]};
}

RL_SUPPORT uint64_t __aeabi_dadd(uint64_t a, uint64_t b) { return rl_soft_add(a, b); }
RL_SUPPORT uint64_t __aeabi_dsub(uint64_t a, uint64_t b) { return rl_soft_add(a, b ^ RL_SOFT_SIGN); }
RL_SUPPORT uint64_t __aeabi_dmul(uint64_t a, uint64_t b) { return rl_soft_multiply(a, b); }
RL_SUPPORT uint64_t __aeabi_ddiv(uint64_t a, uint64_t b) { return rl_soft_divide(a, b); }

RL_SUPPORT int __aeabi_dcmpeq(uint64_t a, uint64_t b) { return rl_soft_compare(a, b) == RL_SOFT_EQUAL; }
RL_SUPPORT int __aeabi_dcmplt(uint64_t a, uint64_t b) { return rl_soft_compare(a, b) == RL_SOFT_LESS; }
RL_SUPPORT int __aeabi_dcmple(uint64_t a, uint64_t b) { return rl_soft_compare(a, b) <= RL_SOFT_EQUAL; }
RL_SUPPORT int __aeabi_dcmpgt(uint64_t a, uint64_t b) { return __aeabi_dcmplt(b, a); }
RL_SUPPORT int __aeabi_dcmpge(uint64_t a, uint64_t b) { return __aeabi_dcmple(b, a); }
RL_SUPPORT int __aeabi_dcmpun(uint64_t a, uint64_t b) { return rl_soft_compare(a, b) == RL_SOFT_UNORDERED; }

RL_SUPPORT uint64_t __aeabi_f2d(uint32_t x) { return rl_soft_widen(x); }
RL_SUPPORT uint32_t __aeabi_d2f(uint64_t x) { return rl_soft_narrow(x); }

RL_SUPPORT uint64_t __aeabi_ul2d(uint64_t n) { return rl_soft_round(0, n, 0, RL_SOFT_DOUBLE); }
RL_SUPPORT uint64_t __aeabi_l2d(int64_t n) { return rl_soft_round(n < 0, rl_magnitude(n), 0, RL_SOFT_DOUBLE); }
RL_SUPPORT uint64_t __aeabi_ui2d(uint32_t n) { return __aeabi_ul2d(n); }
RL_SUPPORT uint64_t __aeabi_i2d(int32_t n) { return __aeabi_l2d(n); }
RL_SUPPORT uint32_t __aeabi_ul2f(uint64_t n) { return (uint32_t)rl_soft_round(0, n, 0, RL_SOFT_FLOAT); }
RL_SUPPORT uint32_t __aeabi_l2f(int64_t n) { return (uint32_t)rl_soft_round(n < 0, rl_magnitude(n), 0, RL_SOFT_FLOAT); }

/* C asks for these only where the result fits, so the low bits serve every type. */
RL_SUPPORT uint64_t __aeabi_d2lz(uint64_t x) { return rl_soft_truncate(x); }
RL_SUPPORT uint64_t __aeabi_f2lz(uint32_t x) { return rl_soft_truncate(rl_soft_widen(x)); }
RL_ALIAS(__aeabi_d2ulz, __aeabi_d2lz);
RL_ALIAS(__aeabi_d2iz, __aeabi_d2lz);
RL_ALIAS(__aeabi_d2uiz, __aeabi_d2lz);
RL_ALIAS(__aeabi_f2ulz, __aeabi_f2lz);

#if !defined(__ARM_FP)
#include "armv6m.h"
#endif
