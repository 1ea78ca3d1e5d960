"""Where threads and their checkpoints come from."""
