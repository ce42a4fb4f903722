"""A file for each format, which yields its cells as they are stored."""
