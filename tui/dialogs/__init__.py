"""Modal dialogs. Each returns a typed result."""
