"""Encoded rows -> scores: by one ONNX graph, by another algorithm's own code, or by a blend."""
