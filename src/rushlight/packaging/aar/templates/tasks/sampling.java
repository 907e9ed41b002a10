/** How tokens are chosen. What is not set is the repository's, and a limit on sampling turns sampling on. */
public static final class Options {
    private static final int MOST_STOP_TOKENS = 8, BYTES = 32 + 4 * MOST_STOP_TOKENS;

    private int maxTokens = (int) @max_tokens@, topK = (int) @top_k@;
    private float topP = @top_p@f, repetitionPenalty = @repetition_penalty@f;
    private Float temperature;
    private Long seed;
    private int[] stopTokens = {};
    private boolean limitsSampling;

    public Options maxTokens(int count) {
        require(count >= 0, "maxTokens must be 0 or more", count);
        maxTokens = count;
        return this;
    }

    /** 0 takes the likeliest token. */
    public Options temperature(float value) {
        require(value >= 0 && value <= 1e30f, "temperature must be a number from 0 up", value);
        temperature = value;
        return this;
    }

    /** 0 is no limit. */
    public Options topK(int count) {
        require(count >= 0, "topK must be 0 or more", count);
        topK = count;
        limitsSampling = true;
        return this;
    }

    public Options topP(float share) {
        require(share > 0 && share <= 1, "topP must be above 0, up to 1", share);
        topP = share;
        limitsSampling = true;
        return this;
    }

    public Options repetitionPenalty(float value) {
        require(value >= 1e-30f && value <= 1e30f, "repetitionPenalty must be a number above 0", value);
        repetitionPenalty = value;
        return this;
    }

    /** With none, each answer has a new one. */
    public Options seed(long value) {
        seed = value;
        return this;
    }

    /** They end the answer as the repository's own do. */
    public Options stopTokens(int... ids) {
        require(ids.length <= MOST_STOP_TOKENS, "there can be up to " + MOST_STOP_TOKENS + " stop tokens", ids.length);
        stopTokens = ids.clone();
        return this;
    }

    private static void require(boolean holds, String rule, Number value) {
        if (!holds) throw new IllegalArgumentException(rule + ", and not " + value);
    }

    long place(Call call) {
        float usual = @temperature@f;
        if (usual == 0 && limitsSampling) usual = 1;
        Struct options = new Struct(call, BYTES);
        options.fields.putLong(seed != null ? seed : new Random().nextLong()).putInt(maxTokens).putInt(topK);
        options.fields.putFloat(temperature != null ? temperature : usual).putFloat(topP).putFloat(repetitionPenalty);
        options.fields.putInt(stopTokens.length).asIntBuffer().put(stopTokens);
        return options.address;
    }
}
