"""Small helpers that any package may use. The probe imports them on Python 3.10, with nothing else installed."""
