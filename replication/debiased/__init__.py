"""Automatic debiased machine learning: dictionary, Lasso Riesz stage, cross-fitting and scores."""
