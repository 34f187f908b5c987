"""One file for each kind of forest: its relabelling, admissible splits, leaf moments and solution."""
