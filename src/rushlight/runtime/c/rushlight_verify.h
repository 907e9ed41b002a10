/* Reads all of a model file, and returns rushlight_BAD_MODEL if any byte differs from what was packed. Init finds
   what would be unsafe to run, but not a changed weight, so call this on a file that was downloaded.
   The earliest files have no checksum, and pass if they are whole. */
#ifdef __GNUC__
__attribute__((unused))
#endif
static inline int rushlight_verify(const void *file, size_t file_bytes) {
    const uint8_t *bytes = (const uint8_t *)file;
    uint64_t size = 0;
    uint32_t stated = 0;
    int halves[2] = {1, 1}; /* whether each half of the tag is there */
    if (!file || file_bytes < 76) return rushlight_BAD_MODEL;
    for (int i = 0; i < 8; i++) {
        if (bytes[i] != "RUSHLMOD"[i]) return rushlight_BAD_MODEL;
        size |= (uint64_t)bytes[16 + i] << 8 * i;
        halves[i / 4] &= bytes[64 + i] == "RUSHLCRC"[i];
    }
    if (size < 76 || size > file_bytes) return rushlight_BAD_MODEL;
    if (!halves[0] && !halves[1]) return rushlight_OK;
    for (int i = 0; i < 4; i++) stated |= (uint32_t)bytes[72 + i] << 8 * i;
    uint32_t found = rushlight_crc32(rushlight_crc32(0, bytes, 64), bytes + 76, (size_t)size - 76);
    return halves[0] && halves[1] && found == stated ? rushlight_OK : rushlight_BAD_MODEL;
}
