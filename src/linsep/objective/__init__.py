"""Losses, penalties and moments."""
