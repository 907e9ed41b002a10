    // Before Linux 4.11, a release build's native code cannot ask what the processor has. The bits are the header's.
    static int instructions() throws IOException {
        try (java.util.Scanner text = new java.util.Scanner(new FileInputStream("/proc/cpuinfo"))) {
            String features = text.findWithinHorizon("Features.*", 0) + " ";
            return (features.contains(" asimddp ") ? 1 : 0) | (features.contains(" i8mm ") ? 2 : 0);
        }
    }
