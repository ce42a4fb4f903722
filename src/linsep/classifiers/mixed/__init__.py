"""Regression with random intercepts."""
