"""A change of representation, measured against seed noise."""
