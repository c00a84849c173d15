"""One module a stage: `compare(inputs)` yields its lines of the table."""
