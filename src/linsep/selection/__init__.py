"""Regularisation paths, cross-validation and held-out calibration."""
