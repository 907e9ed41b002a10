/** Reads or writes C structs, field after field. A word is a size or a pointer. */
private static final class Struct {
    final long address;
    final ByteBuffer fields;

    Struct(Call call, long mostBytes) {
        address = call.reserve(mostBytes);
        fields = Memory.view(address, mostBytes);
    }

    private ByteBuffer atWord() {
        fields.position((fields.position() + Native.WORD_BYTES - 1) & -Native.WORD_BYTES);
        return fields;
    }

    long getWord() {
        return Native.WORD_BYTES == 8 ? atWord().getLong() : atWord().getInt() & 0xffffffffL;
    }

    Struct putWord(long word) {
        if (Native.WORD_BYTES == 8) atWord().putLong(word);
        else atWord().putInt((int) word);
        return this;
    }

    /** A pointer and a count of bytes. */
    String getText() {
        return text(getWord(), getWord());
    }

    Struct putText(Call call, byte[] text) {
        return putWord(call.place(Element.BYTE, text)).putWord(text.length);
    }

    /** JNI's own strings are not UTF-8: they spell a zero and an emoji in other ways. */
    static String text(long address, long bytes) {
        return bytes == 0 ? "" : new String((byte[]) Element.BYTE.read(address, bytes), StandardCharsets.UTF_8);
    }
}
