"""Dual coordinate ascent, for a ridge on wide data."""
