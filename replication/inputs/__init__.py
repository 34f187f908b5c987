"""All that a user hands over, checked once."""
