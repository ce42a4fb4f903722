"""A model as SQL, ONNX or JSON."""
