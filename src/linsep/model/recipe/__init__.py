"""How columns that were read as plain arrays become a design."""
