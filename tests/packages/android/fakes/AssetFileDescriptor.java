package android.content.res;

import java.io.*;

/** A range of an APK. */
public class AssetFileDescriptor implements Closeable {
    private final RandomAccessFile apk;
    private final long start, length;

    AssetFileDescriptor(File path, long start, long length) throws IOException {
        apk = new RandomAccessFile(path, "r");
        this.start = start;
        this.length = length;
    }

    public FileDescriptor getFileDescriptor() throws IOException { return apk.getFD(); }
    public long getStartOffset() { return start; }
    public long getLength() { return length; }
    public void close() throws IOException { apk.close(); }
}
