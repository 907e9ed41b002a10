package android.content.res;

import java.io.IOException;
import java.io.InputStream;

/** What the class uses of Android's own, for the compiler alone. */
public final class AssetManager {
    public native InputStream open(String name) throws IOException;

    public native AssetFileDescriptor openFd(String name) throws IOException;
}
