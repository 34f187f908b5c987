"""Regression and causal forests on split classes: sampling, split rules, growth, prediction, inference."""
