"""The state of a session's code and runs, moved by its driver's events. Only the service uses it."""
