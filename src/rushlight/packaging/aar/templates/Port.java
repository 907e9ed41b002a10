/** An input or an output. Along the reported axes, its shape is only the most that the data can give. */
private static final class Port {
    final String name;
    final Element element;
    final int parts; // 2 for a complex number
    final int[] reported;
    final Size[] shape;

    Port(String name, Element element, int parts, int[] reported, Size... shape) {
        this.name = name;
        this.element = element;
        this.parts = parts;
        this.reported = reported;
        this.shape = shape;
    }

    IllegalArgumentException refusal(String words) {
        return new IllegalArgumentException(name + " " + words);
    }

    int[] shapeAt(long[] sizes) {
        int[] found = new int[shape.length];
        for (int axis = 0; axis < shape.length; axis++) {
            long size = shape[axis].at(sizes);
            if (size > Integer.MAX_VALUE) throw refusal("has an axis of " + size + ", which is too long for Java");
            found[axis] = (int) size;
        }
        return found;
    }

    /** The elements of an array for this shape. */
    long count(int[] actual) {
        long count = parts;
        for (int size : actual) count *= size;
        return count;
    }

    /** Reads a shape off the length of an array or a buffer. At most one axis may be dynamic. */
    <T> Tensor<T> shaped(T data) {
        if (data == null) throw refusal("is null");
        long length = data instanceof Buffer ? ((Buffer) data).remaining() : Array.getLength(data);
        int unit = data instanceof ByteBuffer ? element.bytes : 1, dynamic = -1;
        int[] found = new int[shape.length];
        for (int axis = 0; axis < shape.length; axis++) {
            found[axis] = shape[axis].isFixed() ? (int) shape[axis].at(null) : 1;
            if (!shape[axis].isFixed()) dynamic = axis;
        }
        long each = count(found) * unit;
        if (dynamic < 0 ? length != each : length % each != 0) {
            String wanted = (dynamic < 0 ? "" : "a multiple of ") + each + (unit > 1 ? " bytes" : " elements");
            throw refusal("must have " + wanted + (data instanceof Buffer ? " remaining" : "") + ", not " + length);
        }
        if (dynamic >= 0) found[dynamic] = (int) (length / each);
        return new Tensor<>(data, found);
    }

    /** Copies an array to where C can read it. */
    long place(Call call, Object array, int[] actual) {
        if (array.getClass().getComponentType() != element.primitive) {
            throw refusal("must be a " + element.primitive + "[], not a " + array.getClass().getSimpleName());
        }
        if (Array.getLength(array) != count(actual)) {
            String needed = count(actual) + " elements for the shape " + Arrays.toString(actual);
            throw refusal("must have " + needed + ", not " + Array.getLength(array));
        }
        return call.place(element, array);
    }

    /** The address of a direct buffer's position, if C can use so many bytes from there. */
    long address(Object data, long bytes) {
        if (!(data instanceof ByteBuffer || element.buffer.isInstance(data))) {
            throw refusal("must be a ByteBuffer" + (element.bytes > 1 ? " or " + element.buffer.getSimpleName() : ""));
        }
        Buffer buffer = (Buffer) data;
        if (!buffer.isDirect()) throw refusal("must be a direct buffer: make it with ByteBuffer.allocateDirect");
        if (element.order(buffer) != ByteOrder.nativeOrder()) {
            throw refusal("must be in the processor's byte order: call order(ByteOrder.nativeOrder()) on its bytes");
        }
        long unit = buffer instanceof ByteBuffer ? 1 : element.bytes, position = buffer.position();
        long remaining = (buffer.limit() - position) * unit, address = Native.address(buffer) + position * unit;
        if (remaining < bytes) throw refusal("must have " + bytes + " bytes remaining, and has " + remaining);
        if ((address & (element.bytes - 1)) != 0) throw refusal("must be aligned to " + element.bytes + " bytes");
        return address;
    }
}
