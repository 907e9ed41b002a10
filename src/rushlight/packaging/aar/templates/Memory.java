/** Pages of zeros. Android would count a direct buffer against the app's small heap, and free it only some time later. */
private static final class Memory implements Closeable {
    final long address, bytes;

    Memory(long bytes) {
        this.bytes = bytes;
        address = Native.allocate(bytes);
        if (address == 0) throw new OutOfMemoryError("there is no memory for the model's " + bytes + " bytes");
    }

    static ByteBuffer view(long address, long bytes) {
        if (bytes > Integer.MAX_VALUE) throw new IllegalArgumentException("Java cannot pass " + bytes + " bytes at once");
        return Native.wrap(address, (int) bytes).order(ByteOrder.nativeOrder());
    }

    @Override
    public void close() {
        Native.release(address, bytes);
    }
}
