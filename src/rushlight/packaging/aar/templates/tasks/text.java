/** The ids of the text with the tokenizer's special tokens, however many. */
public int[] tokenize(String text) {
    byte[] encoded = utf8(text);
    try (Call call = session.begin()) {
        long given = call.place(Element.BYTE, encoded), needed = encoded.length + 16L;
        while (true) {
            long capacity = needed, ids = call.reserve(4 * capacity);
            Struct count = new Struct(call, 8);
            int status = invokeOnText(call, encoded.length, "tokenize", given, encoded.length, ids, capacity, count.address);
            needed = count.getWord();
            if (needed > capacity) continue;
            Status.check(status);
            return (int[]) Element.INT.read(ids, needed);
        }
    }
}

/** The text of the ids, without the special tokens that tokenize puts around it. */
public String detokenize(int[] ids) {
    try (Call call = session.begin()) {
        long given = call.place(Element.INT, ids);
        Struct count = new Struct(call, 8);
        int status = call.invoke("detokenize", given, ids.length, 0, 0, count.address);
        if (status != Status.BAD_SIZE.ordinal()) Status.check(status); // That only asks for room.
        long bytes = count.getWord(), text = call.reserve(bytes + 1);
        Status.check(call.invoke("detokenize", given, ids.length, text, bytes + 1, count.address));
        return Struct.text(text, bytes);
    }
}

/** String.getBytes would quietly put a question mark for half of a surrogate pair. */
private static byte[] utf8(String text) {
    try {
        ByteBuffer encoded = StandardCharsets.UTF_8.newEncoder().encode(CharBuffer.wrap(text.toCharArray()));
        return Arrays.copyOf(encoded.array(), encoded.limit());
    } catch (CharacterCodingException broken) {
        throw new IllegalArgumentException("the text holds half of a surrogate pair", broken);
    }
}

/** A long text is lent memory: more each time that it is too little, since hardly any needs the most that one can. */
private static int invokeOnText(Call call, long textBytes, String function, long... arguments) {
    if (textBytes > @most@L) {
        throw new IllegalArgumentException("a text can have up to @most@ bytes, and this has " + textBytes);
    }
    if (textBytes <= @bytes@L) return call.invoke(function, arguments);
    for (long growth = 1; ; ) {
        growth = Math.min(4 * growth, @growth@L);
        try (Memory lent = new Memory(growth * textBytes + @slack@L)) {
            Status.check(call.invoke("use_text_memory", lent.address, lent.bytes));
            try {
                int status = call.invoke(function, arguments);
                if (status != Status.BAD_MEMORY.ordinal() || growth == @growth@L) return status;
            } finally {
                call.invoke("use_text_memory", 0, 0);
            }
        }
    }
}
