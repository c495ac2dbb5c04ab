"""The majority's rule: p(y | x, the other answers, gold), always out of fold."""
