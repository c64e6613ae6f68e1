"""Encoded rows -> scores: by a network in ONNX Runtime or in torch, or by another algorithm."""
