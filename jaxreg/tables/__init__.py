"""Data frames and files, as the columns of a design."""
