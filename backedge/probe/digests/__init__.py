"""Digests code and values as they stand in the running program, to tell whether they have changed."""
