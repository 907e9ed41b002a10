/** An array or a direct buffer, dense and row-major, with its shape. A complex number is two elements. */
public static final class Tensor<T> {
    public final T data;
    public final int[] shape;

    public Tensor(T data, int... shape) {
        this.data = Objects.requireNonNull(data, "a tensor's data is null");
        this.shape = shape.clone();
    }

    @Override
    public String toString() {
        return "Tensor" + Arrays.toString(shape);
    }
}
