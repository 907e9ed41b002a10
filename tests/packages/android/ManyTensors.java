import java.io.File;
import java.util.Arrays;
import rushlight.models.Model;

public class ManyTensors {
    public static void main(String[] arguments) throws Exception {
        Model.Tensor<?>[] inputs = new Model.Tensor<?>[130];
        float[] all = Report.wave(260);
        Arrays.setAll(inputs, i -> new Model.Tensor<>(Arrays.copyOfRange(all, 2 * i, 2 * i + 2), 2));
        try (Model model = Model.load(new File("assets/rushlight.models.model.weights"))) {
            for (Model.Tensor<?> output : model.forward(inputs)) Report.show("outputs", output.data);
        }
    }
}
