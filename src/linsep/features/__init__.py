"""The recipe that turns columns and text into a design."""
