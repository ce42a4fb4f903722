"""Scoring rows of Python values one at a time, on NumPy alone."""
