import com.example.my_app.MyNet;
import com.example.my_app.MyNet.Tensor;
import com.example.my_app.StringModel;
import java.io.*;
import java.nio.*;
import java.nio.file.Files;
import java.util.*;
import java.util.concurrent.*;

/** Uses and misuses two packages, on a JVM that has no class of Android's. */
public class Calls {
    static final File WEIGHTS = new File("assets/com.example.my_app.my_net.weights");

    static long[] ids(int count) {
        long[] ids = new long[count];
        for (int i = 0; i < count; i++) ids[i] = i * 3 % 7;
        return ids;
    }

    static ByteBuffer direct(int bytes) {
        return ByteBuffer.allocateDirect(bytes).order(ByteOrder.nativeOrder());
    }

    static long helpers() {
        return Thread.getAllStackTraces().keySet().stream().filter(each -> each.getName().endsWith(" helper")).count();
    }

    public static void main(String[] arguments) throws Exception {
        Report.show("methods", Arrays.stream(MyNet.class.getMethods()).map(each -> each.getName()).toArray());
        try (MyNet net = MyNet.load(WEIGHTS, 3); StringModel other = StringModel.load()) {
            Report.show("helpers while open", helpers());
            onArrays(net);
            onBuffers(net);
            misuse(net);
            Report.show("other", other.forward(Report.wave(10)));
            fromThreads(net);
        }
        Report.show("helpers once closed", helpers());
        closeDuringCalls();
        weights();
        MyNet.load(WEIGHTS, 2);
        for (int turn = 0; turn < 200 && helpers() > 0; turn++) {
            System.gc();
            Thread.sleep(20);
        }
        Report.show("helpers once collected", helpers());
    }

    static void onArrays(MyNet net) {
        for (int rows : new int[] {2, 20, 9}) {
            MyNet.ForwardOutputs out = net.forward(Report.wave(12 * rows), ids(rows));
            Report.show("rows " + rows, out.output0.data, out.output0.shape, out.output1.data, out.output1.shape);
        }
        Report.show("total", net.closeEntry().data);
        net.clear(new float[] {2});
        Report.show("cleared", net.closeEntry().data);
        net.reset();
        Report.show("total after reset", net.closeEntry().data);

        Tensor<float[]> image = net.wide(new Tensor<>(Report.wave(3 * 37 * 64), 3, 37, 64));
        Report.show("wide", image.data, image.shape);
        MyNet.KindsOutputs kinds = net.kinds(new boolean[] {true, false}, new byte[] {(byte) 200, 1},
                new short[] {-3, 4}, new int[] {5, -6}, new double[] {0.1, 0.2}, new float[] {1, 2, 3, 4});
        Report.show("kinds", kinds.classOutput.data, kinds.aB.data, kinds.aB2.data, kinds.output.data,
                kinds.inOutput.data, kinds.component6().data, kinds.component6().shape);

        net.seed(-7);
        float[] first = net.noisy(new float[4]), second = net.noisy(new float[4]);
        net.reset();
        Report.show("noise", first, second, net.noisy(new float[4]));
    }

    static void onBuffers(MyNet net) {
        FloatBuffer x = direct(4 * 200).asFloatBuffer(), y = direct(4 * 108).asFloatBuffer();
        x.put(new float[5]).put(Report.wave(108)).position(5);
        ByteBuffer ids = direct(72), places = direct(160);
        ids.asLongBuffer().put(ids(9));
        int[][] shapes = net.forwardInto(new Tensor<>(x, 9, 12), new Tensor<>(ids, 9), y, places);
        float[] values = new float[108];
        long[] found = new long[shapes[1][0]];
        y.duplicate().get(values);
        places.asLongBuffer().get(found);
        Report.show("buffers", values, shapes[0], found, shapes[1]);

        x.limit(5 + 108);
        Report.show("flat buffers", (Object[]) net.forwardInto(x.asReadOnlyBuffer(), ids, y, places));
        ByteBuffer odd = ((ByteBuffer) direct(433).position(1));
        Report.showThrown("heap", () -> net.forwardInto(FloatBuffer.allocate(108), ids, y, places));
        Report.showThrown("big-endian", () -> net.forwardInto(ByteBuffer.allocateDirect(432), ids, y, places));
        Report.showThrown("misaligned", () -> net.forwardInto(odd, ids, y, places));
        Report.showThrown("other element", () -> net.forwardInto(direct(432).asIntBuffer(), ids, y, places));
        Report.showThrown("small output", () -> net.forwardInto(x, ids, y, direct(159)));
        Report.showThrown("small input", () -> net.forwardInto(new Tensor<>(x, 10, 12), new Tensor<>(direct(80), 10),
                direct(480), places));
        Report.showThrown("read-only", () -> net.forwardInto(x, ids, y.asReadOnlyBuffer(), places));
        Report.showThrown("overlap", () -> net.forwardInto(x, ids, x, places));
        Report.showThrown("null output", () -> net.forwardInto(x, ids, null, places));
    }

    @SuppressWarnings({"unchecked", "rawtypes"})
    static void misuse(MyNet net) {
        Report.showThrown("ragged", () -> net.forward(new float[25], ids(2)));
        Report.showThrown("too many rows", () -> net.forward(new float[12 * 21], ids(21)));
        Report.showThrown("disagreeing", () -> net.forward(new float[36], ids(2)));
        Report.showThrown("rank", () -> net.wide(new Tensor<>(new float[64], 64)));
        Report.showThrown("negative", () -> net.wide(new Tensor<>(new float[64], -1, -1, 64)));
        Report.showThrown("short array", () -> net.wide(new Tensor<>(new float[64], 2, 3, 64)));
        Report.showThrown("other array", () -> net.wide(new Tensor(new byte[384], 2, 3, 64)));
        Report.showThrown("null input", () -> net.forward(null, ids(2)));
        Report.showThrown("no threads", () -> MyNet.load(WEIGHTS, 0));
        try {
            net.forward(new float[24], new long[] {1, 1L << 32});
        } catch (MyNet.StatusException failure) {
            Report.show("status", failure.getStatus());
        }
    }

    static float[] wide(MyNet net, int length) {
        return net.wide(new Tensor<>(Report.wave(4 * length * 64), 4, length, 64)).data;
    }

    static void fromThreads(MyNet net) throws Exception {
        List<Callable<Boolean>> jobs = new ArrayList<>();
        try (MyNet alone = MyNet.load(WEIGHTS)) {
            for (int length = 3; length < 200; length += 8) {
                float[] expected = wide(alone, length);
                int own = length;
                jobs.add(() -> Arrays.equals(wide(net, own), expected));
            }
        }
        ExecutorService threads = Executors.newFixedThreadPool(4);
        List<Boolean> agreed = new ArrayList<>();
        for (Future<Boolean> each : threads.invokeAll(jobs)) agreed.add(each.get());
        threads.shutdown();
        Report.show("threads agree", agreed.toArray());
    }

    static void closeDuringCalls() throws Exception {
        Set<String> endings = new TreeSet<>();
        for (int turn = 0; turn < 10; turn++) {
            MyNet net = MyNet.load(WEIGHTS, 2);
            CountDownLatch started = new CountDownLatch(1);
            FutureTask<Void> caller = new FutureTask<>(() -> {
                for (; ; started.countDown()) wide(net, 200);
            });
            new Thread(caller).start();
            started.await();
            Thread.currentThread().interrupt();
            net.close();
            endings.add("is still interrupted: " + Thread.interrupted());
            net.close();
            try {
                caller.get();
            } catch (ExecutionException ending) {
                endings.add(ending.getCause().toString());
            }
        }
        Report.show("closed during calls", endings.toArray());
    }

    static void weights() throws Exception {
        byte[] bytes = Files.readAllBytes(WEIGHTS.toPath());
        ByteBuffer lent = direct(bytes.length + 8);
        lent.position(8).mark();
        lent.put(bytes).reset();
        try (MyNet heap = MyNet.load(ByteBuffer.wrap(bytes)); MyNet inPlace = MyNet.load(lent)) {
            Report.show("from buffers", heap.weightsAreCopied(), inPlace.weightsAreCopied(), lent.position(),
                    wide(heap, 3), wide(inPlace, 3));
        }
        Report.showThrown("cut stream", () -> MyNet.load(new ByteArrayInputStream(bytes, 0, 100)));
        Report.showThrown("cut buffer", () -> MyNet.load(direct(100)));
        bytes[bytes.length / 2] ^= 4;
        Report.showThrown("flipped stream", () -> MyNet.load(new ByteArrayInputStream(bytes)));
        Report.showThrown("flipped buffer", () -> MyNet.load(ByteBuffer.wrap(bytes)));
        Report.showThrown("no file", () -> MyNet.load(new File("nothing")));
    }
}
