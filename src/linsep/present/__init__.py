"""Text for people: summaries, tables, progress and CSV."""
