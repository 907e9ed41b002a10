/** How numbers of one kind are held in an array and in a buffer. */
private enum Element {
    BOOLEAN(1, boolean.class, ByteBuffer.class),
    BYTE(1, byte.class, ByteBuffer.class),
    SHORT(2, short.class, ShortBuffer.class),
    INT(4, int.class, IntBuffer.class),
    LONG(8, long.class, LongBuffer.class),
    FLOAT(4, float.class, FloatBuffer.class),
    DOUBLE(8, double.class, DoubleBuffer.class);

    final int bytes;
    final Class<?> primitive, buffer;

    Element(int bytes, Class<?> primitive, Class<?> buffer) {
        this.bytes = bytes;
        this.primitive = primitive;
        this.buffer = buffer;
    }

    void write(Object array, long address) {
        ByteBuffer to = Memory.view(address, (long) bytes * Array.getLength(array));
        if (this == BOOLEAN) for (boolean each : (boolean[]) array) to.put((byte) (each ? 1 : 0));
        if (this == BYTE) to.put((byte[]) array);
        if (this == SHORT) to.asShortBuffer().put((short[]) array);
        if (this == INT) to.asIntBuffer().put((int[]) array);
        if (this == LONG) to.asLongBuffer().put((long[]) array);
        if (this == FLOAT) to.asFloatBuffer().put((float[]) array);
        if (this == DOUBLE) to.asDoubleBuffer().put((double[]) array);
    }

    Object read(long address, long count) {
        ByteBuffer from = Memory.view(address, bytes * count);
        Object array = Array.newInstance(primitive, (int) count);
        if (this == BOOLEAN) for (int i = 0; i < count; i++) ((boolean[]) array)[i] = from.get(i) != 0;
        if (this == BYTE) from.get((byte[]) array);
        if (this == SHORT) from.asShortBuffer().get((short[]) array);
        if (this == INT) from.asIntBuffer().get((int[]) array);
        if (this == LONG) from.asLongBuffer().get((long[]) array);
        if (this == FLOAT) from.asFloatBuffer().get((float[]) array);
        if (this == DOUBLE) from.asDoubleBuffer().get((double[]) array);
        return array;
    }

    /** The buffer is of this element's class, or holds bytes. */
    ByteOrder order(Buffer buffer) {
        if (buffer instanceof ShortBuffer) return ((ShortBuffer) buffer).order();
        if (buffer instanceof IntBuffer) return ((IntBuffer) buffer).order();
        if (buffer instanceof LongBuffer) return ((LongBuffer) buffer).order();
        if (buffer instanceof FloatBuffer) return ((FloatBuffer) buffer).order();
        if (buffer instanceof DoubleBuffer) return ((DoubleBuffer) buffer).order();
        return bytes == 1 ? ByteOrder.nativeOrder() : ((ByteBuffer) buffer).order();
    }
}
