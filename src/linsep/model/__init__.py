"""A fitted model as plain data, which NumPy alone can score."""
