"""Reads the program's code: a graph's structure, its source, its tools' digests and its tracebacks."""
