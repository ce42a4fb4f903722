"""The model file: its schema, its archive, and the checks of what it holds."""
