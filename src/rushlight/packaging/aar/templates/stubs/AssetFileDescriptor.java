package android.content.res;

import java.io.Closeable;
import java.io.FileDescriptor;
import java.io.IOException;

/** What the class uses of Android's own, for the compiler alone. */
public class AssetFileDescriptor implements Closeable {
    public native FileDescriptor getFileDescriptor();

    public native long getStartOffset();

    public native long getLength();

    @Override
    public native void close() throws IOException;
}
