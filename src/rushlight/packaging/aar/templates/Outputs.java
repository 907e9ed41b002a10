/** The components let Kotlin take it apart, as in `val (first, second) = ...`. */
public static final class @results@ {
    @fields@

    @results@(Tensor<?>[] tensors) {
        @assignments@
    }

    @components@
}
