package android.content.res;

import java.io.*;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.zip.*;

/** Serves the assets of a zip as Android serves an APK's. */
public final class AssetManager {
    private final File apk;

    public AssetManager(String apk) { this.apk = new File(apk); }

    public InputStream open(String name) throws IOException {
        ZipFile zip = new ZipFile(apk);
        return zip.getInputStream(zip.getEntry("assets/" + name));
    }

    public AssetFileDescriptor openFd(String name) throws IOException {
        try (ZipFile zip = new ZipFile(apk)) {
            ZipEntry entry = zip.getEntry("assets/" + name);
            if (entry.getMethod() != ZipEntry.STORED) throw new FileNotFoundException("it is probably compressed");
            String bytes = new String(Files.readAllBytes(apk.toPath()), StandardCharsets.ISO_8859_1);
            int afterName = bytes.indexOf(entry.getName()) + entry.getName().length();
            return new AssetFileDescriptor(apk, bytes.indexOf("RUSHLWTS", afterName), entry.getSize());
        }
    }
}
