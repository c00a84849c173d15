"""One thin module a workflow rule: read, call, write."""
