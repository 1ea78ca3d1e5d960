"""Answers calls from a recording, and says where a run leaves it. docs/replay.md has the rules."""
