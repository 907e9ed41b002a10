/** A context of the library, with all that it points to. Only the thread whose turn it is may touch any of it. */
private static final class Session {
    /** Fair, so that close does not wait for the whole of a long answer. */
    final ReentrantLock turn = new ReentrantLock(true);
    final boolean weightsAreCopied;
    Memory memory; // null once it is closed
    Memory scratch; // for the arguments of calls
    long scratchWanted = 4096;
    Object inUse; // the caller's buffers, which must not be collected while C has only their addresses
    Object answer; // the one that is being generated

    private final Weights weights;
    private final List<Thread> helpers = new ArrayList<>();

    Session(Weights weights, int threads) {
        this.weights = weights;
        boolean isReady = false;
        turn.lock();
        try {
            if (threads < 1 || threads > @most_threads@) {
                throw new IllegalArgumentException("threads must be from 1 to @most_threads@, and not " + threads);
            }
            memory = new Memory(Native.sessionBytes(threads));
            int status = Native.init(memory.address, weights.address(), Weights.BYTES, threads);
            if (status == Status.BAD_WEIGHTS.ordinal() && weights.isLent()) {
                weights.takeCopy(); // Their checksum is right, so they are misaligned.
                status = Native.init(memory.address, weights.address(), Weights.BYTES, threads);
            }
            Status.check(status);
            weightsAreCopied = !weights.isLent();
            if (Native.takesInstructions()) useInstructions();
            while (helpers.size() < threads - 1) {
                helpers.add(new Helper(memory.address));
                helpers.get(helpers.size() - 1).start();
            }
            isReady = true;
        } finally {
            turn.unlock();
            if (!isReady) close();
        }
    }

    private void useInstructions() {
        try {
            Native.useInstructions(memory.address, instructions());
        } catch (IOException unreadable) {
            // What the library found by itself stands.
        }
    }

@ask_processor@
    /** Waits for this thread's turn, which lasts until the call is closed. */
    Call begin() {
        Call call = new Call(this);
        turn.lock();
        if (memory != null) return call;
        turn.unlock();
        throw new IllegalStateException("the model is closed");
    }

    void close() {
        turn.lock();
        try {
            if (memory != null) {
                Native.stopHelpers(memory.address);
                joinHelpers();
                memory.close();
            }
            if (scratch != null) scratch.close();
            memory = scratch = null;
            weights.close();
        } finally {
            turn.unlock();
        }
    }

    /** An interrupt must not cut this short, since the helpers read the memory until they end. */
    private void joinHelpers() {
        boolean wasInterrupted = false;
        while (!helpers.isEmpty()) {
            try {
                helpers.get(helpers.size() - 1).join();
                helpers.remove(helpers.size() - 1);
            } catch (InterruptedException interrupt) {
                wasInterrupted = true;
            }
        }
        if (wasInterrupted) Thread.currentThread().interrupt();
    }

    /** For a model that nobody closed. Android has no Cleaner before API 33. */
    @Override
    protected void finalize() {
        close();
    }
}

/** It holds no reference to its session, which could then never be collected. */
private static final class Helper extends Thread {
    private final long session;

    Helper(long session) {
        super("@model@ helper");
        this.session = session;
        setDaemon(true);
    }

    @Override
    public void run() {
        Native.help(session);
    }
}
