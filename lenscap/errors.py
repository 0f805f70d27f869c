"""The one error that users are meant to read."""


class LenscapError(Exception):
    """A fault of the input or the bench. Its message names the cause and the fix, and is shown with no traceback."""
