"""The error that users are meant to read."""


class SpacError(ValueError):
    """A mistake that the user can mend. The message is one line: the cause, then what to try."""
