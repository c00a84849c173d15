"""The one exception that is the user's to fix."""


class InputError(ValueError):
    """Bad data or settings. Commands show the message without a traceback."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)
