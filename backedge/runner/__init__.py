"""Runs the user's graph in a child process."""
