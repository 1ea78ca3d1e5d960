"""The debugger that a screen drives: intents go in, and immutable views come out."""
