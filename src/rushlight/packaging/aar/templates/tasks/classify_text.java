/** The ids include the special tokens. */
public List<Label> classify(int[] ids) {
    return classify(ids, new int[ids.length]);
}

public List<Label> classify(int[] ids, int[] types) {
    if (types.length != ids.length) {
        throw new IllegalArgumentException("there are " + ids.length + " token ids and " + types.length + " types");
    }
    try (Call call = session.begin()) {
        Struct labels = roomForLabels(call);
        long placedIds = call.place(Element.INT, ids), placedTypes = call.place(Element.INT, types);
        int status = call.invoke("classify_ids", placedIds, placedTypes, ids.length, labels.address, LABELS);
        Status.BAD_SIZE.explain(status, "the text @too_long@");
        return labelsIn(labels);
    }
}

// if classify
public List<Label> classify(String text) {
    return classifyTexts(utf8(text));
}

public List<Label> classify(String first, String second) {
    return classifyTexts(utf8(first), utf8(second));
}

private List<Label> classifyTexts(byte[]... texts) {
    try (Call call = session.begin()) {
        Struct given = new Struct(call, 16 * texts.length), labels = roomForLabels(call);
        for (byte[] text : texts) given.putText(call, text);
        int longest = Math.max(texts[0].length, texts[texts.length - 1].length);
        int status = invokeOnText(call, longest, "classify", given.address, texts.length, labels.address, LABELS);
        Status.BAD_SIZE.explain(status, "the text @too_long@");
        return labelsIn(labels);
    }
}
// end
