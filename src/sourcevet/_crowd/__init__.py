"""What several answers to the same items say: consensus, agreement and the skill of each source."""
