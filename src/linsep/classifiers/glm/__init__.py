"""Generalised linear models: a family's loss of linear scores, plus a penalty."""
