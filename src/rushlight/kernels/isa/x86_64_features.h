/* Whether the processor has AVX, FMA, F16C and the given bits of CPUID leaf 7, and the system saves their registers.
   This must be compiled for plain x86-64, since it runs before anything else. */
RL_INLINE int rl_x86_has(uint32_t leaf7_ebx, uint32_t leaf7_ecx, uint32_t saved_registers) {
    const uint32_t fma_xsave_avx_f16c = 1u << 12 | 1u << 27 | 1u << 28 | 1u << 29;
    uint32_t a, b, c, d;
    __asm__ volatile("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "a"(1), "c"(0));
    if ((c & fma_xsave_avx_f16c) != fma_xsave_avx_f16c) return 0;
    __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    if ((a & saved_registers) != saved_registers) return 0;
    __asm__ volatile("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "a"(7), "c"(0));
    return (b & leaf7_ebx) == leaf7_ebx && (c & leaf7_ecx) == leaf7_ecx;
}

/* AVX2, and AVX-512 F, DQ, BW and VL. */
#define RL_AVX512_FEATURES (1u << 5 | 1u << 16 | 1u << 17 | 1u << 30 | 1u << 31)

RL_INLINE int rl_has_avx2(void) { return rl_x86_has(1u << 5, 0, 0x06); }
RL_INLINE int rl_has_avx512(void) { return rl_x86_has(RL_AVX512_FEATURES, 0, 0xe6); }
RL_INLINE int rl_has_avx512vnni(void) { return rl_x86_has(RL_AVX512_FEATURES, 1u << 11, 0xe6); }
