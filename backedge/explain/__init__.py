"""Pure functions from stored checkpoints to what a person wants to know."""
