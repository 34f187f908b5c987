"""A user's data file as a table."""
