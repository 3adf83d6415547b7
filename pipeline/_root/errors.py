"""Failures that are explained by a message, and need no traceback."""

import difflib
from collections.abc import Iterable


class RecurraError(Exception):
    """Its message names the cause and the remedy."""

    exit_status = 1


class InputError(RecurraError):
    """The user's job, data or request is wrong."""

    exit_status = 2


class NotFoundError(InputError):
    """No model, version or job has the given name."""


class ConflictError(InputError):
    """The request does not fit the state that a job or a model is in."""


class DamagedError(RecurraError):
    """A stored file cannot be read."""


class KilledError(RecurraError):
    """A process was ended from outside, or crashed. Its work may succeed if tried again."""


class DataWarning(UserWarning):
    """A finding about data that a model was given all the same."""


def error_with_status(message: str, exit_status: int) -> RecurraError:
    """Rebuilds an error that was raised in another process."""
    return InputError(message) if exit_status == InputError.exit_status else RecurraError(message)


def suggest(wrong: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest of `choices`, or lists them where none is near."""
    choices = list(choices)
    if nearest := difflib.get_close_matches(wrong, choices, n=1):
        return f"Did you mean {nearest[0]!r}?"
    listed = ", ".join(excerpt(choice) for choice in choices[:20])
    return f"Choose from {listed}{', ...' if len(choices) > 20 else '.'}"


def excerpt(value: object) -> str:
    """A user's value, quoted and short enough for a message."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."
