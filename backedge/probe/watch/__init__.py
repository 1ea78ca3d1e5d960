"""Records the runs that a program begins by itself, under `exec` and `record`."""
