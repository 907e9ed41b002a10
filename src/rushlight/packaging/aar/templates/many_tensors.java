/** The entry has more tensors than a method can have parameters. */
public Tensor<?>[] @method@(Tensor<?>... inputs) {
    return @entry@.run(this.session, inputs);
}

public int[][] @method@Into(Tensor<?>[] inputs, Buffer[] outputs) {
    return @entry@.runInto(this.session, inputs, outputs);
}
