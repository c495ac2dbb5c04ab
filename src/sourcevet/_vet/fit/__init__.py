"""Fit the reference on a bounded sample: what the majority's rows and labels look like."""
