"""One thread for a reader with no screen: what happened, a step or a call whole, and where a text came from."""
