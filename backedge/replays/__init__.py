"""Answers calls from a recording, and says where a run leaves it. docs/replay-rules.md has the rules.

The name is plural because importing a package `backedge.replay` would replace the public function of that name.
"""
