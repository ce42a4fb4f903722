"""The model file, SQL, ONNX and JSON."""
