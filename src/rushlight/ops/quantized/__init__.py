"""The backend QuantizedCPU: how a model's own quantization is read, and how the groups of quantize/ are lowered."""

from rushlight.ops.quantized import between_layers, conversions, embedding, layers, levels, qparams

__all__ = ["between_layers", "conversions", "embedding", "layers", "levels", "qparams"]
