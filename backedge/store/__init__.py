"""Backedge's own store: its format, and what writes it."""
