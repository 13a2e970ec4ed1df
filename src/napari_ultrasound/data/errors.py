"""The one error that users are meant to read."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError


class InputError(ValueError):
    """Data or settings that cannot be used; the message says why."""


class OutputExists(InputError):
    """An output would replace a file that the user has not agreed to lose."""

    def __init__(self, path: object, reason: str) -> None:
        super().__init__(path, reason)
        #: The message without the way out, which differs between the window and a command.
        self.finding = f"{path} was not replaced, because {reason}."

    def __str__(self) -> str:
        return f"{self.finding} Choose another name, or pass --overwrite (in Python, overwrite=True)."


def explain(error: BaseException) -> str:
    """Any error as one plain sentence."""
    if isinstance(error, ValidationError):
        return "; ".join(
            ": ".join([*map(str, fault["loc"][:1]), fault["msg"].removeprefix("Value error, ")])
            for fault in error.errors()
        )
    if isinstance(error, MemoryError):
        return "There is not enough memory. Use fewer frames, or a smaller region."
    if isinstance(error, InputError | OSError):
        return str(error)
    return f"{type(error).__name__}: {error}"


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the name of the file in hand before the message of an InputError."""
    try:
        yield
    except OutputExists:
        raise
    except (InputError, ValidationError) as error:
        message = explain(error)
        raise InputError(message if str(source) in message else f"{source}: {message}") from error


@contextmanager
def damage_explained() -> Iterator[None]:
    """Each format's library has its own ways to fail on a damaged file."""
    try:
        yield
    except InputError:
        raise
    except (ValidationError, MemoryError, PermissionError) as error:
        raise InputError(explain(error)) from error
    except Exception as error:
        raise InputError(f"It is damaged or not what its name says ({explain(error)}).") from error
