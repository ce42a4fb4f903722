"""What a fitted model gives for a table: predictions, explanations, metrics and effects."""
