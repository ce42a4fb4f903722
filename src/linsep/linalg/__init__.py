"""Linear algebra and root finding that know nothing of classifiers."""
