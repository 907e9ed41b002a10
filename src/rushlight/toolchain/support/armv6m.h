/* What a Cortex-M0+ lacks beyond arm.h: long products, and floats. The usual floats take a short way, and the rest go
   through doubles, which round them alike. */
#define RL_SOFT_ONE (1u << 23)

RL_SUPPORT uint64_t __aeabi_lmul(uint64_t a, uint64_t b) {
    uint32_t x = (uint32_t)a, y = (uint32_t)b;
    volatile uint32_t carried = (x & 0xffff) * (y & 0xffff) >> 16; /* or the compiler would call this very function */
    uint32_t first = (x >> 16) * (y & 0xffff) + carried, second = (x & 0xffff) * (y >> 16) + (first & 0xffff);
    uint32_t high = (x >> 16) * (y >> 16) + (first >> 16) + (second >> 16);
    high += (uint32_t)(a >> 32) * y + x * (uint32_t)(b >> 32);
    return (uint64_t)high << 32 | x * y;
}

RL_SUPPORT int __clzsi2(uint32_t x) {
    int zeros = !x;
#pragma clang loop unroll(full)
    for (int log = 4; log >= 0; log--) {
        const int width = 1 << log;
        if (!(x >> (32 - width))) zeros += width, x <<= width;
    }
    return zeros;
}

#define RL_SOFT_INLINE static inline __attribute__((always_inline))

RL_SOFT_INLINE uint32_t rl_soft_field(uint32_t x) { return x << 1 >> 24; }
RL_SOFT_INLINE uint32_t rl_soft_significand(uint32_t x) { return x << 9 >> 9 | RL_SOFT_ONE; }

/* No sum or product of two such numbers overflows or is subnormal. */
RL_SOFT_INLINE int rl_soft_is_usual(uint32_t x) { return rl_soft_field(x) - 65 < 125; }

/* `digits` has its highest at bit 31, and its lowest says whether any was lost. */
RL_SOFT_INLINE uint32_t rl_soft_pack(uint32_t sign, uint32_t field, uint32_t digits) {
    uint32_t rounds_up = ((digits & 0xff) + 0x7f + (digits >> 8 & 1)) >> 8;
    return (sign >> 31 << 31) + ((field - 1) << 23) + (digits >> 8) + rounds_up;
}

RL_SUPPORT uint32_t __aeabi_fmul(uint32_t a, uint32_t b) {
    if (!rl_soft_is_usual(a) || !rl_soft_is_usual(b)) {
        int is_zero = (!(a << 1) || !(b << 1)) && rl_soft_field(a) + rl_soft_field(b) < 0xff;
        return is_zero ? (a ^ b) >> 31 << 31 : rl_soft_narrow(rl_soft_multiply(rl_soft_widen(a), rl_soft_widen(b)));
    }
    uint32_t x = rl_soft_significand(a), y = rl_soft_significand(b), field = rl_soft_field(a) + rl_soft_field(b) - 126;
    uint32_t low = (x & 0xffff) * (y & 0xffff);
    uint32_t digits = (x >> 16) * y + (x & 0xffff) * (y >> 16) + (low >> 16);
    if (!(digits >> 31)) digits <<= 1, field--;
    return rl_soft_pack(a ^ b, field, digits | (low << 16 != 0));
}

RL_SUPPORT uint32_t __aeabi_fadd(uint32_t a, uint32_t b) {
    uint32_t large = a << 1 < b << 1 ? b : a, small = a ^ b ^ large;
    if (!(small << 1)) return large << 1 ? large : a & b;
    if (!rl_soft_is_usual(large) || !rl_soft_is_usual(small)) {
        return rl_soft_narrow(rl_soft_add(rl_soft_widen(a), rl_soft_widen(b)));
    }
    uint32_t field = rl_soft_field(large) + 1, apart = field - 1 - rl_soft_field(small);
    if (apart > 25) return large;
    uint32_t digits = rl_soft_significand(large) << 7, whole = rl_soft_significand(small) << 7, term = whole >> apart;
    term |= term << apart != whole;
    if (!(digits += (a ^ b) >> 31 ? 0 - term : term)) return 0;
    while (!(digits >> 31)) digits <<= 1, field--;
    return rl_soft_pack(large, field, digits);
}

RL_SUPPORT uint32_t __aeabi_fsub(uint32_t a, uint32_t b) { return __aeabi_fadd(a, b ^ 1u << 31); }

RL_SUPPORT uint32_t __aeabi_fdiv(uint32_t a, uint32_t b) {
    return rl_soft_narrow(rl_soft_divide(rl_soft_widen(a), rl_soft_widen(b)));
}

RL_SOFT_INLINE int rl_soft_has_nan(uint32_t a, uint32_t b) { return a << 1 > 0xff000000 || b << 1 > 0xff000000; }

/* Integers in the same order as the floats, with both zeros at 0. */
RL_SOFT_INLINE int32_t rl_soft_rank(uint32_t x) { return (int32_t)(x >> 31 ? (1u << 31) - x : x); }
#define RL_SOFT_COMPARE(a, how, b) (rl_soft_rank(a) how rl_soft_rank(b) && !rl_soft_has_nan(a, b))

RL_SUPPORT int __aeabi_fcmpun(uint32_t a, uint32_t b) { return rl_soft_has_nan(a, b); }
RL_SUPPORT int __aeabi_fcmpeq(uint32_t a, uint32_t b) { return RL_SOFT_COMPARE(a, ==, b); }
RL_SUPPORT int __aeabi_fcmplt(uint32_t a, uint32_t b) { return RL_SOFT_COMPARE(a, <, b); }
RL_SUPPORT int __aeabi_fcmple(uint32_t a, uint32_t b) { return RL_SOFT_COMPARE(a, <=, b); }
RL_SUPPORT int __aeabi_fcmpgt(uint32_t a, uint32_t b) { return __aeabi_fcmplt(b, a); }
RL_SUPPORT int __aeabi_fcmpge(uint32_t a, uint32_t b) { return __aeabi_fcmple(b, a); }

RL_SUPPORT uint32_t __aeabi_ui2f(uint32_t n) {
    int zeros = __clzsi2(n);
    return n ? rl_soft_pack(0, (uint32_t)(158 - zeros), n << zeros) : 0;
}

RL_SUPPORT uint32_t __aeabi_i2f(int32_t n) {
    return n < 0 ? __aeabi_ui2f(0 - (uint32_t)n) | 1u << 31 : __aeabi_ui2f((uint32_t)n);
}

RL_ALIAS(__aeabi_f2iz, __aeabi_f2lz);
RL_ALIAS(__aeabi_f2uiz, __aeabi_f2lz);
