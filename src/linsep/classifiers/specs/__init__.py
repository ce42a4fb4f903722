"""Every door builds a model's frozen spec, which fits. A closed form's spec is in its own file."""
