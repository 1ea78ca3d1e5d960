"""Keeps a replayed program from having side effects. It runs from a command's first line, and imports nothing slow."""
