"""Solvers that need a gradient and some curvature."""
