"""The Monte Carlo behind Tables 1 and 2 of the paper, and a remedy that improves on its own."""
