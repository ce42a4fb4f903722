"""One frozen spec for each model. Every door builds a spec, and the spec fits."""
