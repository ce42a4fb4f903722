"""Documents as features: tokens, n-grams, their weights, and hand-made features."""
