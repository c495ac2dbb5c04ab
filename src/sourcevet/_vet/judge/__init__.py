"""From the sums alone to what is known of each group."""
