public @returned@ @method@(@tensors@) {
    @body@;
}

/** Writes the outputs into direct buffers, and returns their shapes. */
public int[][] @method@Into(@buffer_tensors@) {
    return @entry@.runInto(this.session, new Tensor<?>[] {@given@}, new Buffer[] {@rooms@});
}

// if flat
public @flat_returned@ @method@(@arrays@) {
    @flat_body@;
}

public int[][] @method@Into(@buffers@) {
    return this.@method@Into(@flat_buffers@);
}
// end
