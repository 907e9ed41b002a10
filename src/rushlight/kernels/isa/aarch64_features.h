/* Linux lets a program read the processor's feature registers. Other systems answer only through their C library. */
RL_INLINE int rl_has_dotprod(void) {
#if defined(__linux__)
    uint64_t features;
    __asm__ volatile("mrs %0, ID_AA64ISAR0_EL1" : "=r"(features));
    return (features >> 44 & 15) != 0;
#else
    return 1;
#endif
}
