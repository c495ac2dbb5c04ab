"""From the reference and a block of rows to sums by group, which merge."""
