"""The one family of errors that reaches users."""

from __future__ import annotations

from typing import Any


class FabricError(Exception):
    """Says what went wrong and what to do next. `details` are added to a module's result."""

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message)
        self.details = details


class InvalidInput(FabricError):
    """A value from the user is wrong."""


class Unsupported(FabricError):
    """The node lacks the tool, driver or interface."""


class Refused(FabricError):
    """The request is valid, but a consent is missing or the change's state forbids it."""


def describe(error: BaseException) -> str:
    """One line for any error, without Python's errno decoration."""
    if isinstance(error, FabricError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return f"{type(error).__name__}: {error}"
