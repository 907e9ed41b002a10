/* What an AArch64 processor has beyond NEON. Nothing here is imported, and nothing can fault. */
enum { RL_HAS_DOTPROD = 1, RL_HAS_I8MM = 2 };

#if defined(__linux__)
enum { RL_CALL_OPEN_AT = 56, RL_CALL_CLOSE = 57, RL_CALL_READ = 63, RL_CALL_UNAME = 160 };

RL_INLINE long rl_system_call(long number, long a, long b, long c) {
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
    return x0;
}

/* From the auxiliary vector. It is -1 in an Android app's release build, which may not open that. */
RL_INLINE int rl_listed_features(void) {
    enum { HERE = -100, CLOSE_ON_EXEC = 1 << 19, CAPABILITIES = 16, MORE_CAPABILITIES = 26 };
    long file = rl_system_call(RL_CALL_OPEN_AT, HERE, (long)"/proc/self/auxv", CLOSE_ON_EXEC);
    if (file < 0) return -1;
    int found = 0;
    for (uint64_t pair[2] = {0, 0}; rl_system_call(RL_CALL_READ, file, (long)pair, sizeof pair) == sizeof pair;) {
        if (pair[0] == CAPABILITIES && pair[1] >> 20 & 1) found |= RL_HAS_DOTPROD;
        if (pair[0] == MORE_CAPABILITIES && pair[1] >> 13 & 1) found |= RL_HAS_I8MM;
    }
    rl_system_call(RL_CALL_CLOSE, file, 0, 0);
    return found;
}

/* Linux lets a program read the feature registers from 4.11 on. Before that it is an illegal instruction. */
RL_INLINE int rl_features_in_registers(void) {
    char names[6][65];
    unsigned version[2] = {0, 0};
    if (rl_system_call(RL_CALL_UNAME, (long)names, 0, 0)) return 0;
    const char *digit = names[2];
    for (int part = 0; part < 2 && (!part || *digit++ == '.'); part++) {
        while (*digit >= '0' && *digit <= '9') version[part] = 10 * version[part] + (unsigned)(*digit++ - '0');
    }
    if (version[0] < 4 || (version[0] == 4 && version[1] < 11)) return 0;
    uint64_t first, second;
    __asm__ volatile("mrs %0, ID_AA64ISAR0_EL1\n\tmrs %1, ID_AA64ISAR1_EL1" : "=r"(first), "=r"(second));
    return (first >> 44 & 15 ? RL_HAS_DOTPROD : 0) | (second >> 52 & 15 ? RL_HAS_I8MM : 0);
}

RL_FUNCTION int rl_has_features(int wanted) {
    int listed = rl_listed_features();
    return ((listed < 0 ? rl_features_in_registers() : listed) & wanted) == wanted;
}
#else
/* Other systems answer only through their C library. So the plainest variant is trusted to run, and no other. */
RL_INLINE int rl_has_features(int wanted) { return (void)wanted, RL_IS_REQUIRED; }
#endif
