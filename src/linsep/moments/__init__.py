"""Counts, means and scatter, which merge across blocks."""
