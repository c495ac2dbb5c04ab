"""From whatever the user passes to validated rows and numeric matrices."""
