"""Summaries of threads, the index that keeps them, and what they show together."""
