"""The default filter: fit a reference on a sample, summarise all rows by group, judge, describe."""
