package @package@;

import android.content.res.AssetFileDescriptor;
import android.content.res.AssetManager;
import java.io.*;
import java.lang.reflect.Array;
import java.nio.*;
import java.nio.channels.FileChannel;
import java.nio.charset.*;
import java.util.*;
import java.util.concurrent.locks.ReentrantLock;
import java.util.zip.CRC32;

/**
 * A model, with its state and its threads. Calls from several threads take turns.
 *
 * <p>This and the classes in it use only what Android has had since API 23, so no streams and no lambdas.
 */
@SuppressWarnings("unchecked")
public final class @model@ implements Closeable {
    private final Session session;

    private @model@(Weights weights, int threads) {
        session = new Session(weights, threads);
    }

    // if embedded
    public static @model@ load() {
        return load(1);
    }

    public static @model@ load(int threads) {
        return new @model@(new Weights(), threads);
    }
    // end
    // if weights
    public static @model@ load(File weights) throws IOException {
        return load(weights, 1);
    }

    /** Takes a copy, so the file may then be replaced. */
    public static @model@ load(File weights, int threads) throws IOException {
        try (InputStream stream = new FileInputStream(weights)) {
            return load(stream, threads);
        }
    }

    public static @model@ load(InputStream weights) throws IOException {
        return load(weights, 1);
    }

    /** Takes a copy, and leaves the stream open. */
    public static @model@ load(InputStream weights, int threads) throws IOException {
        return new @model@(new Weights(weights), threads);
    }

    public static @model@ load(ByteBuffer weights) {
        return load(weights, 1);
    }

    /** Reads from the buffer's position. A direct buffer that is aligned is used in place, and must not change. */
    public static @model@ load(ByteBuffer weights, int threads) {
        return new @model@(new Weights(weights), threads);
    }

    /** False if they are read where they lie, in a mapped asset or in the caller's buffer. */
    public boolean weightsAreCopied() {
        return session.weightsAreCopied;
    }
    // end

    /** Puts the model's state back to its initial values. Its noise starts again from its seed. */
    public void reset() {
        try (Call call = session.begin()) {
            session.answer = null;
            Status.check(call.invoke("reset"));
        }
    }

    /** Starts the model's noise, if it has any, again from this seed. */
    public void seed(long seed) {
        try (Call call = session.begin()) {
            // if noise
            Status.check(call.invoke("seed", seed));
            // end
        }
    }

    public void seed() {
        seed(new Random().nextLong());
    }

    /** Waits for a call that is running, and then frees the memory and the threads. */
    @Override
    public void close() {
        session.close();
    }

@members@
}
