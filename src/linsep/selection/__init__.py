"""Regularisation paths, cross-validation and metrics."""
