int sysctlbyname(const char *name, void *value, size_t *value_bytes, void *new_value, size_t new_bytes);

static int has(const char *feature) {
    int value = 0;
    size_t bytes = sizeof value;
    return sysctlbyname(feature, &value, &bytes, NULL, 0) == 0 && value;
}

/* The library imports nothing, so it cannot ask this itself. */
static unsigned instructions(void) {
    return (has("hw.optional.arm.FEAT_DotProd") ? @name@_HAS_DOTPROD : 0u) |
           (has("hw.optional.arm.FEAT_I8MM") ? @name@_HAS_I8MM : 0u);
}
