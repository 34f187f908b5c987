"""Split classes: groups of columns that offer a tree exactly the same splits."""
