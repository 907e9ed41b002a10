/** One function of the model. C takes its dynamic sizes, its inputs, its outputs, and places for reported sizes. */
private static final class Entry {
    final Port[] inputs, outputs;
    private final String name;
    private final Dimension[] dimensions; // in the order in which they can be solved
    private final int reportedCount;

    Entry(String name, Dimension[] dimensions, Port[] inputs, Port[] outputs) {
        this.name = name;
        this.dimensions = dimensions;
        this.inputs = inputs;
        this.outputs = outputs;
        int count = 0;
        for (Port port : outputs) count += port.reported.length;
        reportedCount = count;
    }

    /** On arrays, which are copied in and out. */
    Tensor<?>[] run(Session session, Tensor<?>... given) {
        try (Call call = session.begin()) {
            long[] sizes = sizesOf(given), addresses = new long[inputs.length + outputs.length];
            for (int i = 0; i < inputs.length; i++) {
                addresses[i] = inputs[i].place(call, given[i].data, inputs[i].shapeAt(sizes));
            }
            for (int i = 0; i < outputs.length; i++) addresses[inputs.length + i] = call.reserve(bytes(outputs[i], sizes));
            int[][] shapes = invoke(call, sizes, addresses);
            Tensor<?>[] results = new Tensor<?>[outputs.length];
            for (int i = 0; i < outputs.length; i++) {
                Object array = outputs[i].element.read(addresses[inputs.length + i], outputs[i].count(shapes[i]));
                results[i] = new Tensor<>(array, shapes[i]);
            }
            return results;
        }
    }

    /** On direct buffers, with no copy. Returns the shape of each output. */
    int[][] runInto(Session session, Tensor<?>[] given, Buffer[] rooms) {
        try (Call call = session.begin()) {
            requireCount(rooms.length, outputs, "outputs");
            Object[] buffers = new Object[inputs.length + outputs.length];
            session.inUse = buffers;
            long[] sizes = sizesOf(given), addresses = new long[buffers.length], lengths = new long[buffers.length];
            for (int i = 0; i < buffers.length; i++) {
                boolean isOutput = i >= inputs.length;
                Port port = isOutput ? outputs[i - inputs.length] : inputs[i];
                buffers[i] = isOutput ? rooms[i - inputs.length] : given[i].data;
                lengths[i] = bytes(port, sizes);
                addresses[i] = port.address(buffers[i], lengths[i]);
                if (isOutput && ((Buffer) buffers[i]).isReadOnly()) throw port.refusal("is read-only");
                for (int other = 0; isOutput && lengths[i] > 0 && other < i; other++) {
                    long distance = addresses[i] - addresses[other];
                    if (lengths[other] > 0 && distance < lengths[other] && -distance < lengths[i]) {
                        throw port.refusal("overlaps another of the call's buffers");
                    }
                }
            }
            return invoke(call, sizes, addresses);
        }
    }

    private static long bytes(Port port, long[] sizes) {
        return port.count(port.shapeAt(sizes)) * port.element.bytes;
    }

    private void requireCount(int count, Port[] ports, String what) {
        if (count == ports.length) return;
        throw new IllegalArgumentException(name + " takes " + ports.length + " " + what + ", not " + count);
    }

    private int[][] invoke(Call call, long[] sizes, long[] addresses) {
        long[] arguments = Arrays.copyOf(sizes, sizes.length + addresses.length + reportedCount);
        System.arraycopy(addresses, 0, arguments, sizes.length, addresses.length);
        Struct reports = new Struct(call, (long) Native.WORD_BYTES * reportedCount);
        for (int i = 0; i < reportedCount; i++) {
            arguments[sizes.length + addresses.length + i] = reports.address + (long) Native.WORD_BYTES * i;
        }
        Status.check(call.invoke(name, arguments));
        int[][] shapes = new int[outputs.length][];
        for (int i = 0; i < outputs.length; i++) {
            shapes[i] = outputs[i].shapeAt(sizes);
            for (int axis : outputs[i].reported) shapes[i][axis] = (int) reports.getWord();
        }
        return shapes;
    }

    /** Checks the inputs' shapes, and reads the dynamic sizes off them. */
    private long[] sizesOf(Tensor<?>[] given) {
        requireCount(given.length, inputs, "inputs");
        for (int i = 0; i < inputs.length; i++) {
            if (given[i] == null) throw inputs[i].refusal("is null");
            if (given[i].shape.length != inputs[i].shape.length) throw wrongShape(inputs[i], given[i]);
        }
        long[] sizes = bounds(false);
        for (Dimension each : dimensions) {
            each.solve(inputs[each.input].shape[each.axis], given[each.input].shape[each.axis], sizes);
        }
        for (int i = 0; i < inputs.length; i++) {
            if (!Arrays.equals(given[i].shape, inputs[i].shapeAt(sizes))) throw wrongShape(inputs[i], given[i]);
        }
        return sizes;
    }

    private long[] bounds(boolean areUpper) {
        long[] sizes = new long[dimensions.length];
        for (Dimension each : dimensions) sizes[each.place] = areUpper ? each.high : each.low;
        return sizes;
    }

    private IllegalArgumentException wrongShape(Port port, Tensor<?> given) {
        List<String> axes = new ArrayList<>();
        for (Size size : port.shape) axes.add(size.at(bounds(false)) + (size.isFixed() ? "" : " to " + size.at(bounds(true))));
        String agreed = dimensions.length > 0 && inputs.length > 1 ? " (dynamic sizes must agree between inputs)" : "";
        return port.refusal("must have shape " + axes + ", not " + Arrays.toString(given.shape) + agreed);
    }
}
