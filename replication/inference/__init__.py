"""Estimates, their standard errors, and whether the data identify them."""
