"""From a table to a fitted model, and from a model and a table to results."""
