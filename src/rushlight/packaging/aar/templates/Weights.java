/** Weights whose checksum is right: in the caller's buffer, in a copy, or with neither, inside the library. */
private static final class Weights implements Closeable {
    static final long BYTES = @weights_bytes@L, CHECKSUM = @checksum@L;
    private static final int BLOCK_BYTES = 1 << 16;

    private ByteBuffer lent;
    private Memory copy;

    Weights() {}

    Weights(ByteBuffer buffer) {
        ByteBuffer all = buffer.slice();
        if (all.remaining() < BYTES) throw cutShort(all.remaining());
        all.limit((int) BYTES);
        CRC32 checksum = new CRC32();
        byte[] block = new byte[BLOCK_BYTES];
        for (ByteBuffer rest = all.duplicate(); rest.hasRemaining(); ) {
            int count = Math.min(block.length, rest.remaining());
            rest.get(block, 0, count);
            checksum.update(block, 0, count);
        }
        verify(checksum);
        lent = all;
        if (!lent.isDirect()) takeCopy();
    }

    Weights(InputStream stream) throws IOException {
        CRC32 checksum = new CRC32();
        byte[] block = new byte[BLOCK_BYTES];
        Memory pages = new Memory(BYTES);
        try {
            for (long filled = 0; filled < BYTES; ) {
                int count = stream.read(block, 0, (int) Math.min(block.length, BYTES - filled));
                if (count < 0) throw cutShort(filled);
                checksum.update(block, 0, count);
                Memory.view(pages.address + filled, count).put(block, 0, count);
                filled += count;
            }
            verify(checksum);
            copy = pages;
        } finally {
            if (copy == null) pages.close();
        }
    }

    private static StatusException cutShort(long bytes) {
        String message = "the weights are cut short: they have " + bytes + " of their " + BYTES + " bytes";
        return new StatusException(Status.BAD_WEIGHTS, message);
    }

    private static void verify(CRC32 checksum) {
        if (checksum.getValue() != CHECKSUM) Status.check(Status.BAD_WEIGHTS.ordinal());
    }

    boolean isLent() {
        return lent != null;
    }

    long address() {
        return copy != null ? copy.address : lent != null ? Native.address(lent) : 0;
    }

    void takeCopy() {
        copy = new Memory(BYTES);
        Memory.view(copy.address, BYTES).put(lent);
        lent = null;
    }

    @Override
    public void close() {
        if (copy != null) copy.close();
        copy = null;
        lent = null;
    }
}
