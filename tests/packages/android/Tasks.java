import java.io.File;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.util.*;
import rushlight.models.*;

/** Runs a package of each kind of task. The texts are in texts.txt, with U+001E between them. */
public class Tasks {
    static String[] texts;

    static File weights(String name) {
        return new File("assets/rushlight.models." + name + ".weights");
    }

    public static void main(String[] arguments) throws Exception {
        texts = new String(Files.readAllBytes(Paths.get("texts.txt")), StandardCharsets.UTF_8).split("\u001e", -1);
        try (Encoder encoder = Encoder.load(weights("encoder"), 2)) {
            Report.show("embed", encoder.embed(Arrays.asList(texts)).toArray());
            Report.show("embed ids", encoder.embed(encoder.tokenize("the: " + texts[1])));
            Report.showThrown("surrogate", () -> encoder.embed("\ud800"));
            Report.showThrown("many ids", () -> encoder.embed(new int[41]));
            Report.showThrown("wrong id", () -> encoder.detokenize(new int[] {-1}));
        }
        try (Sorter sorter = Sorter.load()) {
            for (List<Sorter.Label> labels : Arrays.asList(sorter.classify(texts[1]), sorter.classify(texts[1], texts[3]),
                    sorter.classify(sorter.tokenize(texts[1])))) {
                Report.show("labels", labels.stream().map(each -> Arrays.asList(each.name, each.score)).toArray());
            }
        }
        try (Viewer viewer = Viewer.load(weights("viewer"))) {
            images(viewer);
        }
        try (Lm lm = Lm.load(weights("lm"), 2)) {
            answers(lm);
        }
        try (Whisper whisper = Whisper.load(weights("whisper"))) {
            float[] sound = Report.wave(80_000);
            Whisper.Options german = new Whisper.Options().language("de").translate(true).maxTokens(5);
            Report.show("transcripts", whisper.transcribe(sound), whisper.transcribe(sound, german),
                    whisper.transcribe(new float[0]));
            Report.show("segments", whisper.segments(sound).stream()
                    .map(each -> Arrays.asList(each.start, each.end, each.text, each.language)).toArray());
            Report.showThrown("language", () -> german.language("xx"));
            Report.showThrown("NaN", () -> whisper.transcribe(new float[] {Float.NaN}));
        }
    }

    static void images(Viewer viewer) {
        int width = 31, height = 24, stride = 4 * width + 5;
        byte[] rgb = new byte[3 * width * height];
        int[] colors = new int[width * height];
        ByteBuffer padded = ByteBuffer.allocateDirect(stride * height - 5);
        for (int i = 0; i < rgb.length; i++) {
            rgb[i] = (byte) (i * 37 % 251);
            colors[i / 3] = colors[i / 3] << 8 | rgb[i] & 255;
            padded.put(i / 3 / width * stride + i / 3 % width * 4 + i % 3, rgb[i]);
        }
        for (List<Viewer.Label> labels : Arrays.asList(viewer.classify(rgb, width, height, 3),
                viewer.classify(colors, width, height), viewer.classify(padded, width, height, 4, stride))) {
            Report.show("image labels", labels.stream().map(each -> Arrays.asList(each.name, each.score)).toArray());
        }
        Report.showThrown("small image", () -> viewer.classify(padded, width, height + 1, 4, stride));
    }

    static void answers(Lm lm) {
        for (String text : texts) Report.show("tokens", lm.tokenize(text), lm.detokenize(lm.tokenize(text)));
        Lm.Options brief = new Lm.Options().maxTokens(20);
        Lm.Answer answer = lm.generate(texts[1], brief);
        StringBuilder streamed = new StringBuilder();
        for (Lm.Piece piece : answer) streamed.append(piece);
        Report.show("generate", streamed, answer.text(), answer.tokens(), answer.getFinish());
        Report.show("generate ids", lm.generate(lm.tokenize(texts[1]), brief).tokens());
        List<Lm.Message> said = Arrays.asList(Lm.Message.user(texts[1]), Lm.Message.assistant("No."), Lm.Message.user("Why?"));
        Report.show("chat", lm.chat(said, brief).text());
        lm.reset();
        Lm.Options sampled = new Lm.Options().maxTokens(9).topK(30).topP(0.9f).repetitionPenalty(1.5f).seed(-3);
        int[] tokens = lm.generate(new int[] {7, 8}, sampled).tokens();
        Report.show("sampled", tokens, lm.generate(new int[] {7, 8}, sampled.stopTokens(tokens[2])).tokens());
        Lm.Answer unfinished = lm.generate("a");
        Report.show("no tokens", lm.generate("b", new Lm.Options().maxTokens(0)).tokens());
        Report.showThrown("earlier answer", unfinished::text);
        Report.showThrown("long prompt", () -> lm.generate(texts[3]));
        Report.showThrown("option", () -> brief.topP(Float.NaN));
        Lm.Answer last = lm.generate("a");
        lm.close();
        Report.showThrown("closed", last::text);
    }
}
