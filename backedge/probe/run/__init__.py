"""One recorded run: its life cycle, its journal, its holds, and the tasks and calls that are under way."""
