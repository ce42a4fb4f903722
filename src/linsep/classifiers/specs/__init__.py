"""An interface builds a model's spec, which fits. A closed form's spec is in its own file."""
