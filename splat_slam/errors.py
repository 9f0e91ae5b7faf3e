"""The error that users are meant to read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class InputError(Exception):
    """A file, folder or setting cannot be used. The message is one line that names the cause."""


@contextmanager
def blaming(place: Path | str) -> Iterator[None]:
    """Puts the place in front of any input or system error raised inside."""
    try:
        yield
    except (InputError, OSError) as error:
        raise InputError(f"{place}: {getattr(error, 'strerror', None) or error}") from None
