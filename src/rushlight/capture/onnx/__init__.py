"""Reads an ONNX file as a Program of ATen operators. It needs the extra `onnx`."""
