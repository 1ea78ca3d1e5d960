"""Small helpers that any package may use. They must import on Python 3.10 with nothing installed, for the probe."""
