/* CRC-32, as zlib has it. `crc` is that of the bytes before these, or 0. It takes 1 KB of stack. */
#ifndef RUSHLIGHT_CRC32_DEFINED
#define RUSHLIGHT_CRC32_DEFINED
static inline uint32_t rushlight_crc32(uint32_t crc, const void *bytes, size_t count) {
    uint32_t table[256];
    for (uint32_t byte = 0; byte < 256; byte++) {
        table[byte] = byte;
        for (int bit = 0; bit < 8; bit++) table[byte] = table[byte] >> 1 ^ (table[byte] & 1 ? 0xedb88320u : 0u);
    }
    crc = ~crc;
    for (size_t i = 0; i < count; i++) crc = crc >> 8 ^ table[(crc ^ ((const uint8_t *)bytes)[i]) & 255];
    return ~crc;
}
#endif
