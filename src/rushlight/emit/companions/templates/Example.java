// Runs @name@ once on made-up inputs. Build example-jni.c as it says. Then on Linux with the same kind of processor:
//
//     java -Djava.library.path=. Example.java
//
// In an app, keep the weights as an uncompressed asset, and map the range that AssetManager.openFd gives.
// Each build writes this file again, so make your changes in a copy.
import java.io.FileInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;

public final class Example {
    static {
        System.loadLibrary("@name@_jni");
    }

    // The library keeps the addresses of the weights and the memory, so they must stay reachable.
    private static ByteBuffer weights, memory;

    static native long contextBytes();

    static native long memoryBytes();

    static native int init(ByteBuffer context, ByteBuffer weights, ByteBuffer memory);
@ask_processor@
    static native int run(ByteBuffer context@parameters@);

    static ByteBuffer allocate(long bytes) {
        return ByteBuffer.allocateDirect(Math.toIntExact(bytes)).order(ByteOrder.nativeOrder());
    }

    static ByteBuffer map(String path) throws IOException {
        try (FileChannel file = new FileInputStream(path).getChannel()) {
            return file.map(FileChannel.MapMode.READ_ONLY, 0, file.size());
        }
    }

    static void check(int status) {
        if (status != 0) throw new IllegalStateException("failed with status " + status + ": see @name@.h");
    }

    public static void main(String[] arguments) throws IOException {
        ByteBuffer context = allocate(contextBytes());
        weights = @weights@;
        memory = allocate(memoryBytes());
        check(init(context, weights, memory));@use_instructions@

@tensors@
        check(run(context@arguments@));
@prints@
    }
}
