import android.content.res.AssetManager;
import com.example.my_app.MyNet;
import rushlight.models.Model;

/** Loads two models from each APK that it is given. One was built by the first release. */
public class FromAssets {
    public static void main(String[] apks) throws Exception {
        for (String apk : apks) {
            AssetManager assets = new AssetManager(apk);
            try (MyNet net = MyNet.Assets.load(assets, 2); Model released = Model.Assets.load(assets)) {
                float[] wide = net.wide(new MyNet.Tensor<>(Report.wave(2 * 5 * 64), 2, 5, 64)).data;
                Report.show(apk, net.weightsAreCopied(), wide);
                Report.show("released in " + apk, released.weightsAreCopied(), released.forward(Report.wave(150)));
            }
        }
    }
}
