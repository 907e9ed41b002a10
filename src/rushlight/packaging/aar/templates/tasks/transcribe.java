/** Samples are one channel at 16 kHz, from -1 to 1, of any length. */
public String transcribe(float[] samples) {
    return transcribe(samples, new Options());
}

public String transcribe(float[] samples, Options options) {
    StringBuilder text = new StringBuilder();
    for (Segment segment : segments(samples, options, false)) text.append(segment.text);
    return text.toString();
}

/** The transcript with timestamps. */
public List<Segment> segments(float[] samples) {
    return segments(samples, new Options());
}

public List<Segment> segments(float[] samples, Options options) {
    return segments(samples, options, true);
}

private List<Segment> segments(float[] samples, Options options, boolean timestamps) {
    try (Call call = session.begin()) {
        long sound = call.place(Element.FLOAT, samples);
        int status = call.invoke("transcribe", sound, samples.length, options.place(call, timestamps), 0, 0);
        Status.BAD_VALUE.explain(status, "the sound holds NaN or infinity");
        List<Segment> segments = new ArrayList<>();
        Struct written = new Struct(call, 40);
        do {
            written.fields.rewind();
            Status.check(call.invoke("next", written.address));
            Segment segment = new Segment(written);
            if (!segment.text.isEmpty()) segments.add(segment);
        } while (written.fields.getInt() == 0); // The last field says whether the segment is the last.
        return segments;
    }
}

/** A part of a transcript, from start to end in seconds. */
public static final class Segment {
    public final String text, language;
    public final float start, end;

    Segment(Struct segment) {
        text = segment.getText();
        byte[] code = new byte[Options.CODE_BYTES];
        segment.fields.get(code);
        language = new String(code, StandardCharsets.UTF_8).split("\0", -1)[0];
        start = segment.fields.getFloat();
        end = segment.fields.getFloat();
    }

    @Override
    public String toString() {
        return text;
    }
}

/** All of these are for Whisper. */
public static final class Options {
    private static final int CODE_BYTES = 8;
    private static final List<String> LANGUAGES = Arrays.<String>asList(@languages@);

    private String language = @language@;
    private boolean translates;
    private int maxTokens;

    /** A code such as "de". With none, it is the repository's, or is detected. */
    public Options language(String code) {
        if (!LANGUAGES.contains(code)) {
            throw new IllegalArgumentException("the model has no language '" + code + "': it has " + LANGUAGES);
        }
        language = code;
        return this;
    }

    /** Into English. */
    public Options translate(boolean value) {
        if (value && !@translates@) throw new IllegalArgumentException("the model cannot translate");
        translates = value;
        return this;
    }

    /** For each window of sound. */
    public Options maxTokens(int count) {
        if (count < 1) throw new IllegalArgumentException("maxTokens must be 1 or more, and not " + count);
        maxTokens = count;
        return this;
    }

    long place(Call call, boolean timestamps) {
        Struct options = new Struct(call, CODE_BYTES + 12);
        options.fields.put(Arrays.copyOf(language.getBytes(StandardCharsets.UTF_8), CODE_BYTES));
        options.fields.putInt(timestamps ? 1 : 0).putInt(translates ? 1 : 0).putInt(maxTokens);
        return options.address;
    }
}
