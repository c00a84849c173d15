"""The one exception that is the user's to fix."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Bad data or settings. Commands show the message without a traceback."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


@contextmanager
def located(prefix: str) -> Iterator[None]:
    """Put the file or config key that the caller knows before the cause of an InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{prefix}{error}") from None
