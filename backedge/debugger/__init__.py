"""The one debugger. The screen, the headless commands and `backedge.trace` are its clients."""
