"""The error that users are meant to read."""


class TriageError(Exception):
    """A fault that a user can mend. Its message names the file or peer, the cause and the cure."""
