"""All that is guessed about a table: where it begins and ends, and what its columns hold."""
