/** Takes colors as Bitmap.getPixels gives them, 0xAARRGGBB. Alpha is ignored. */
public List<Label> classify(int[] colors, int width, int height) {
    requirePixels(colors.length, width, height, 1);
    try (Call call = session.begin()) {
        long address = call.reserve(4L * colors.length);
        IntBuffer pixels = Memory.view(address, 4L * colors.length).asIntBuffer();
        for (int color : colors) pixels.put(Integer.reverseBytes(color << 8));
        return classifyPixels(call, address, width, height, 4, 4 * width);
    }
}

/** Takes RGB with 3 channels, or RGBA with 4. */
public List<Label> classify(byte[] pixels, int width, int height, int channels) {
    requirePixels(pixels.length, width, height, channels);
    return classify(ByteBuffer.wrap(pixels), width, height, channels, width * channels);
}

/** Reads from the buffer's position, with no copy if it is direct. A row starts rowStride bytes after the last. */
public List<Label> classify(ByteBuffer pixels, int width, int height, int channels, int rowStride) {
    requireSides(width, height);
    if (channels != 3 && channels != 4) throw new IllegalArgumentException("an image has 3 channels or 4, not " + channels);
    if (rowStride < width * channels) {
        throw new IllegalArgumentException("rowStride must be " + width * channels + " or more, not " + rowStride);
    }
    ByteBuffer rest = pixels.slice();
    long bytes = (long) rowStride * (height - 1) + width * channels;
    if (rest.remaining() < bytes) {
        throw new IllegalArgumentException("the image must have " + bytes + " bytes remaining, and has " + rest.remaining());
    }
    rest.limit((int) bytes);
    try (Call call = session.begin()) {
        session.inUse = rest;
        long address = rest.isDirect() ? Native.address(rest) : call.reserve(bytes);
        if (!rest.isDirect()) Memory.view(address, bytes).put(rest);
        return classifyPixels(call, address, width, height, channels, rowStride);
    }
}

private static void requireSides(int width, int height) {
    if (Math.min(width, height) >= 1 && Math.max(width, height) <= @most_side@) return;
    throw new IllegalArgumentException("an image's sides are from 1 to @most_side@, and not " + width + " by " + height);
}

private static void requirePixels(int length, int width, int height, int each) {
    requireSides(width, height);
    long needed = (long) width * height * each;
    if (length != needed) throw new IllegalArgumentException("the image must have " + needed + " elements, not " + length);
}

private static List<Label> classifyPixels(Call call, long pixels, int width, int height, int channels, int rowStride) {
    Struct labels = roomForLabels(call);
    Status.check(call.invoke("classify", pixels, width, height, channels, rowStride, labels.address, LABELS));
    return labelsIn(labels);
}
