"""From a judgement to findings, each a set of rows, and to verdicts and weights."""
