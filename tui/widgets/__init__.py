"""Building blocks that panels, tabs and dialogs share."""
