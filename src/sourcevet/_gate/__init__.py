"""The gate: new rows are judged against accepted ones, by the audit's own rule and tests."""
