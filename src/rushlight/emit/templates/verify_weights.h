/* Reads all of the weights, and returns ${name}_BAD_WEIGHTS if any byte differs from what was built. Init checks only
   their header, so call this on weights that were downloaded. */
#define ${name}_WEIGHTS_CRC32 ${checksum}u
#ifdef __GNUC__
__attribute__((unused))
#endif
static inline int ${name}_verify_weights(const void *weights, size_t weights_bytes) {
    if (!weights || weights_bytes < ${name}_WEIGHTS_BYTES) return ${name}_BAD_WEIGHTS;
    return rushlight_crc32(0, weights, ${name}_WEIGHTS_BYTES) == ${name}_WEIGHTS_CRC32 ? ${name}_OK : ${name}_BAD_WEIGHTS;
}
