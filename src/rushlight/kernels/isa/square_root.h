/* One float's root, correctly rounded. The builtin would call libm for errno's sake. */
#if defined(__arm__) && defined(__ARM_FP)
RL_INLINE float rl_square_root(float x) {
    __asm__("vsqrt.f32 %0, %0" : "+t"(x));
    return x;
}
#elif defined(__riscv_fsqrt)
RL_INLINE float rl_square_root(float x) {
    __asm__("fsqrt.s %0, %0" : "+f"(x));
    return x;
}
#else
/* A bit at a time. */
RL_FUNCTION float rl_square_root(float x) {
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
#endif
