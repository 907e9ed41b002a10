/* These must be compiled for plain x86-64, since they run before anything else. */
enum { RL_EAX, RL_EBX, RL_ECX, RL_EDX };

RL_INLINE int rl_cpuid_has(uint32_t leaf, uint32_t subleaf, int which, uint32_t bits) {
    uint32_t r[4];
    __asm__ volatile("cpuid" : "=a"(r[0]), "=b"(r[1]), "=c"(r[2]), "=d"(r[3]) : "a"(leaf), "c"(subleaf));
    return (r[which] & bits) == bits;
}

/* Whether the processor has AVX2, FMA and F16C, and the system saves the registers of these bits of XCR0. */
RL_INLINE int rl_has_avx2(uint32_t saved_registers) {
    const uint32_t fma_xsave_avx_f16c = 1u << 12 | 1u << 27 | 1u << 28 | 1u << 29;
    uint32_t low, high;
    if (!rl_cpuid_has(1, 0, RL_ECX, fma_xsave_avx_f16c)) return 0;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return (low & saved_registers) == saved_registers && rl_cpuid_has(7, 0, RL_EBX, 1u << 5);
}
