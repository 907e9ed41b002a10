import android.content.res.AssetManager
import com.example.my_app.MyNet

fun main(arguments: Array<String>) {
    MyNet.Assets.load(AssetManager(arguments[0]), 2).use { net ->
        val (y, places) = net.forward(Report.wave(9 * 12), LongArray(9) { it * 3L % 7 })
        val values: FloatArray = y.data
        Report.show("forward", values, y.shape, places.data, places.shape)
        Report.show("wide", net.wide(MyNet.Tensor(Report.wave(2 * 5 * 64), 2, 5, 64)).data)
        try {
            net.forward(FloatArray(24), longArrayOf(1, 99))
        } catch (failure: MyNet.StatusException) {
            Report.show("status", failure.status)
        }
    }
}
