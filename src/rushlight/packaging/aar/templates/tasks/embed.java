public static final int WIDTH = @width@;

/** The ids include the special tokens. */
public float[] embed(int[] ids) {
    try (Call call = session.begin()) {
        long result = call.reserve(4L * WIDTH);
        return embedding(call.invoke("embed_ids", call.place(Element.INT, ids), ids.length, result), result);
    }
}

// if embed
public float[] embed(String text) {
    byte[] encoded = utf8(text);
    try (Call call = session.begin()) {
        long given = new Struct(call, 16).putText(call, encoded).address, result = call.reserve(4L * WIDTH);
        return embedding(invokeOnText(call, encoded.length, "embed", given, 1, result), result);
    }
}

public List<float[]> embed(List<String> texts) {
    List<float[]> embeddings = new ArrayList<>();
    for (String text : texts) embeddings.add(embed(text));
    return embeddings;
}
// end

private static float[] embedding(int status, long result) {
    Status.BAD_SIZE.explain(status, "the text @too_long@");
    return (float[]) Element.FLOAT.read(result, WIDTH);
}
