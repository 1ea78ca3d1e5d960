"""The errors that users read."""

import traceback


class BackedgeError(Exception):
    """Bad usage or input. The message names the cause and the fix, and is shown with no traceback."""


def internal_error(error: Exception) -> str:
    """A fault of Backedge's own, short enough for a notice."""
    return f"Internal error, please report it:\n{''.join(traceback.format_exception(error, limit=-2))}"
