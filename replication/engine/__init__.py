"""Sampling, growth, search and routing, which know no kind of forest."""
