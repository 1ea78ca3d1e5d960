"""The program that loads a target and runs it, for `run` and `trace`."""
