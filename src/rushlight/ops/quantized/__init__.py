"""The backend QuantizedCPU: how the groups that quantize/ makes are lowered."""

from rushlight.ops.quantized import between_layers, conversions, embedding, layers

__all__ = ["between_layers", "conversions", "embedding", "layers"]
