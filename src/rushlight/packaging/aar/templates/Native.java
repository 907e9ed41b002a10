/** jni.c defines these methods. */
private static final class Native {
    static {
        System.loadLibrary("@library@");
    }

    static final List<String> FUNCTIONS = Arrays.asList(@functions@);
    static final int WORD_BYTES = wordBytes();

    static native int wordBytes();

    static native long allocate(long bytes);

    static native void release(long address, long bytes);

    static native ByteBuffer wrap(long address, int bytes);

    static native long address(Buffer buffer);

    static native long sessionBytes(int threads);

    static native int init(long session, long weights, long weightsBytes, int threads);

    static native boolean takesInstructions();

    static native void useInstructions(long session, int instructions);

    /** Works for the session's pool until stopHelpers. */
    static native void help(long session);

    static native void stopHelpers(long session);

    /** The function is a place in FUNCTIONS, and its arguments are an array of longs. */
    static native int call(long session, int function, long arguments);
}
