"""`linsep.fit` and `Model`."""
