/** One turn at a session. Memory from reserve and place lasts until it ends. */
private static final class Call implements Closeable {
    private static final long ALIGNMENT = 64, MOST_KEPT_BYTES = 32 << 20;

    private final Session session;
    private final List<Memory> overflow = new ArrayList<>();
    private long used;

    Call(Session session) {
        this.session = session;
    }

    /** What the session's scratch cannot hold gets pages of its own, and the next call finds a larger scratch. */
    long reserve(long bytes) {
        if (used == 0 && (session.scratch == null || session.scratch.bytes < session.scratchWanted)) {
            Memory larger = new Memory(session.scratchWanted);
            if (session.scratch != null) session.scratch.close();
            session.scratch = larger;
        }
        long start = used, room = (bytes / ALIGNMENT + 1) * ALIGNMENT;
        used += room;
        if (used <= session.scratch.bytes) return session.scratch.address + start;
        if (used <= MOST_KEPT_BYTES) session.scratchWanted = Math.max(session.scratchWanted, used);
        overflow.add(new Memory(room));
        return overflow.get(overflow.size() - 1).address;
    }

    long place(Element element, Object array) {
        long address = reserve((long) element.bytes * Array.getLength(array));
        element.write(array, address);
        return address;
    }

    /** Takes the C function's arguments after the context, and returns its status. */
    int invoke(String function, long... arguments) {
        return Native.call(session.memory.address, Native.FUNCTIONS.indexOf(function), place(Element.LONG, arguments));
    }

    @Override
    public void close() {
        for (int i = 0; i < overflow.size(); i++) overflow.get(i).close();
        session.inUse = null;
        session.turn.unlock();
    }
}
