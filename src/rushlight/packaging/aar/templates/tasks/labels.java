private static final int LABELS = @labels@, MOST_LABEL_BYTES = 24;

public static final class Label {
    public final String name;
    public final int index;
    public final float score, logit;

    Label(Struct label) {
        long text = label.getWord(), bytes = 0;
        for (ByteBuffer rest = Memory.view(text, Integer.MAX_VALUE); rest.get() != 0; ) bytes++;
        name = Struct.text(text, bytes);
        index = label.fields.getInt();
        score = label.fields.getFloat();
        logit = label.fields.getFloat();
    }

    @Override
    public String toString() {
        return name + ": " + score;
    }
}

private static Struct roomForLabels(Call call) {
    return new Struct(call, (long) LABELS * MOST_LABEL_BYTES);
}

/** All of them, best first. */
private static List<Label> labelsIn(Struct written) {
    List<Label> labels = new ArrayList<>(LABELS);
    while (labels.size() < LABELS) labels.add(new Label(written));
    return labels;
}
