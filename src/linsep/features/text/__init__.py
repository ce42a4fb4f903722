"""Learning a text column from a table: its vocabulary and its weights."""
