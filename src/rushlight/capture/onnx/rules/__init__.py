"""What each ONNX operator means, in ATen's. Those that ONNX defines by a function need a rule only to be fast."""

from rushlight.capture.onnx.rules import (  # noqa: F401
    attention,
    classical,
    control,
    convolution,
    detection,
    fused,
    indexing,
    layers,
    noise,
    pointwise,
    pooling,
    quantized,
    recurrent,
    reductions,
    resizing,
    sequences,
    shapes,
    signals,
    trees,
)
