/* What a library's exported functions need. */

/* Whether `weights` is whole and starts with `header`, which holds the format's version and the model's fingerprint. */
RL_INLINE int rl_weights_match(const void *weights, size_t bytes, size_t needed, const uint8_t *header, size_t length) {
    if (!weights || (uintptr_t)weights % RL_WEIGHTS_ALIGNMENT || bytes < needed) return 0;
    for (size_t i = 0; i < length; i++) {
        if (((const uint8_t *)weights)[i] != header[i]) return 0;
    }
    return 1;
}

/* Takes a size from the data, if it is in range. */
RL_INLINE int rl_settle(int64_t *size, int64_t value, int64_t low, int64_t high) {
    *size = value;
    return value >= low && value <= high;
}

/* Sizes are worked out in 64 bits, and kernels may have fewer. */
RL_INLINE int rl_narrow_size(uintptr_t *slot, int64_t size) {
    *slot = (uintptr_t)size;
    return (rl_size)size == size;
}
