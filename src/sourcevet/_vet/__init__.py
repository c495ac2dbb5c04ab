"""The default filter. A source's labels are the majority's rule, seen through its habits."""
