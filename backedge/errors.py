"""The one error that users are meant to read."""


class BackedgeError(Exception):
    """Bad usage or input. The message names the cause and the fix, and is shown with no traceback."""
