/** Why an answer ended. */
public enum Finish { STOP_TOKEN, MAX_TOKENS, FULL_CONTEXT }

/** One token of an answer, and the text that it completes: whole characters, perhaps none. */
public static final class Piece {
    public final int token;
    public final String text;

    Piece(int token, String text) {
        this.token = token;
        this.text = text;
    }

    @Override
    public String toString() {
        return text;
    }
}

/** Each piece is computed when it is first asked for, so to stop early is to stop asking. */
public static final class Answer implements Iterable<Piece> {
    private final Session session;
    private final List<Piece> pieces = new ArrayList<>();
    private volatile Finish finish;

    Answer(Session session) {
        this.session = session;
    }

    /** Null until the last piece has been computed. */
    public Finish getFinish() {
        return finish;
    }

    /** Of the whole answer, which this finishes. */
    public String text() {
        StringBuilder text = new StringBuilder();
        for (Piece piece : this) text.append(piece.text);
        return text.toString();
    }

    /** Of the whole answer, which this finishes. */
    public int[] tokens() {
        int count = 0;
        while (piece(count) != null) count++;
        int[] tokens = new int[count];
        for (int i = 0; i < count; i++) tokens[i] = piece(i).token;
        return tokens;
    }

    @Override
    public Iterator<Piece> iterator() {
        return new Iterator<Piece>() {
            private int place;

            @Override
            public boolean hasNext() {
                return piece(place) != null;
            }

            @Override
            public Piece next() {
                if (!hasNext()) throw new NoSuchElementException();
                return piece(place++);
            }

            @Override
            public void remove() {
                throw new UnsupportedOperationException();
            }
        };
    }

    /** Null past the end. */
    private synchronized Piece piece(int place) {
        if (place == pieces.size() && finish == null) computeNext();
        return place < pieces.size() ? pieces.get(place) : null;
    }

    private void computeNext() {
        try (Call call = session.begin()) {
            if (session.answer != this) {
                throw new IllegalStateException("the model gives one answer at a time, and was reset or began another");
            }
            Struct piece = new Struct(call, 24);
            Status.check(call.invoke("next", piece.address));
            String text = piece.getText();
            int token = piece.fields.getInt(), reason = piece.fields.getInt();
            if (token >= 0) pieces.add(new Piece(token, text));
            if (reason > 0) finish = Finish.values()[reason - 1];
        }
    }
}
