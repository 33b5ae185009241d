"""NVIDIA's Parakeet TDT 0.6B v3, exported to int8 for ONNX Runtime."""
