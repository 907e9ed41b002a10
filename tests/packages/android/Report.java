import java.lang.reflect.Array;
import java.util.*;

/** Prints what a program finds, as a line of JSON for each finding. */
final class Report {
    interface Action { void run() throws Exception; }

    static void show(String name, Object... values) {
        System.out.println("[" + json(name) + ", " + json(values) + "]");
    }

    static void showThrown(String name, Action action) {
        try {
            action.run();
            show(name, "nothing");
        } catch (Exception thrown) {
            show(name, thrown.getClass().getSimpleName() + ": " + thrown.getMessage());
        }
    }

    static String json(Object value) {
        if (value instanceof List) return json(((List<?>) value).toArray());
        if (value instanceof Number || value instanceof Boolean) return value.toString();
        boolean isArray = value.getClass().isArray();
        StringJoiner text = isArray ? new StringJoiner(", ", "[", "]") : new StringJoiner("", "\"", "\"");
        if (isArray) for (int i = 0; i < Array.getLength(value); i++) text.add(json(Array.get(value, i)));
        else value.toString().chars().forEach(each -> text.add(String.format("\\u%04x", each)));
        return text.toString();
    }

    /** As `wave` in Python. */
    static float[] wave(int count) {
        float[] values = new float[count];
        for (int i = 0; i < count; i++) values[i] = (i * 37 % 101 - 50) / 64f;
        return values;
    }
}
