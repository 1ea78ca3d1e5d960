"""What happened on a thread: its timeline, steps, diffs, blame, search and branches."""
