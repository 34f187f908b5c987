"""Difference in differences: a panel, its comparisons of a cohort with untreated units, and their summaries."""
