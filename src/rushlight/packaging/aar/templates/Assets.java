/** Loads the weights that came with this class. Only this names Android's classes, so the rest runs on any JVM. */
public static final class Assets {
    public static final String WEIGHTS = "@asset@";

    private Assets() {}

    public static @model@ load(AssetManager assets) throws IOException {
        return load(assets, 1);
    }

    /** Maps an asset that is stored as it is, and copies one that is compressed. */
    public static @model@ load(AssetManager assets, int threads) throws IOException {
        ByteBuffer mapped;
        try (AssetFileDescriptor asset = assets.openFd(WEIGHTS);
                FileChannel apk = new FileInputStream(asset.getFileDescriptor()).getChannel()) {
            mapped = apk.map(FileChannel.MapMode.READ_ONLY, asset.getStartOffset(), asset.getLength());
        } catch (FileNotFoundException compressed) {
            try (InputStream stream = assets.open(WEIGHTS)) {
                return @model@.load(stream, threads);
            }
        }
        return @model@.load(mapped, threads);
    }
}
