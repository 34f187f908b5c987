"""Theorem 1 of the paper and its corollaries, simulated as the multiplicity of a covariate grows."""
