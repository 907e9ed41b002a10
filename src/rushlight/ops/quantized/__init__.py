"""The backend QuantizedCPU: how the groups that passes/quantization makes are lowered."""

from rushlight.ops.quantized import between_layers, embedding, layers

__all__ = ["between_layers", "embedding", "layers"]
