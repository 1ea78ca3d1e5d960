"""Small graphs to open and learn from."""
