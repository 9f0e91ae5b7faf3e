"""The error that users are meant to read."""


class InputError(Exception):
    """A file, folder or setting cannot be used. The message is one line that names the cause."""
