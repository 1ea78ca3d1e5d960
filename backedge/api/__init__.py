"""The Python front end: `backedge.trace` and `backedge.replay`."""
