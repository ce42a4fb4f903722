"""The model file, SQL and ONNX."""
