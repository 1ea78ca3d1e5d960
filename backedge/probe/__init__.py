"""All that runs in the interpreter of the program being debugged."""
