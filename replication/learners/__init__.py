"""Invariant learners of E[y | X] and E[w | X], which see only the positions of rows in their split classes."""
