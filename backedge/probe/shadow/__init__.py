"""Stands between a command that is run again and its own checkpointers and stores, so that they are never written."""
