"""The errors that tokenlab raises on purpose, and checks of what callers hand in."""

import numbers
import operator
import random
from collections.abc import Collection
from typing import Any

LONGEST_MESSAGE = 1500  # characters


class TokenlabError(Exception):
    """Bad input or a missing resource. The message names the cause and says what to do.

    `advice` is for a programmer. If it is about one argument, `setting` names that argument, so
    that a widget can show the cause with advice that names its own box.
    """

    def __init__(self, cause: str = "", advice: str = "", *, setting: str = "") -> None:
        self.cause = _shortened(str(cause))
        self.advice, self.setting = advice, setting
        super().__init__(_shortened(f"{cause} {advice}".rstrip()))


class Unavailable(TokenlabError):
    """A model, a text or a server cannot be reached. Lessons go on without it."""


def _shortened(message: str) -> str:
    """A message may quote its input, which can be of any length. Its end says what to do."""
    if len(message) <= LONGEST_MESSAGE:
        return message
    half = LONGEST_MESSAGE // 2 - 5
    return f"{message[:half]} […] {message[-half:]}"


def checked_text(text: Any, what: str = "The text") -> str:
    if not isinstance(text, str):
        advice = " Decode it first, with .decode('utf-8')." if isinstance(text, bytes) else ""
        raise TokenlabError(f"{what} must be a string, not {type(text).__name__}.{advice}")
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise TokenlabError(
                f"{what} has a lone surrogate, U+{ord(text[error.start]):04X}, at position "
                f"{error.start}. It is half a character and has no UTF-8 form. Remove it, or read "
                "the text again in its right encoding."
            ) from None
    return text


def checked_number(value: Any, what: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TokenlabError(f"{what} must be a whole number, not {value!r}.") from None


def at_least(lowest: int, value: Any, what: str) -> int:
    if (number := checked_number(value, what)) < lowest:
        raise TokenlabError(f"{what} must be {lowest} or more, not {number}.")
    return number


def checked_real(value: Any, what: str) -> float:
    if not isinstance(value, numbers.Real):
        raise TokenlabError(f"{what} must be a number, not {value!r:.80}.")
    return float(value)


def seeded(seed: Any) -> random.Random:
    """Python's generator, also for one of NumPy's integers, which it would refuse."""
    plain = isinstance(seed, str | bytes | bytearray | float | None)
    return random.Random(seed if plain else checked_number(seed, "seed"))


def one_of(choices: Collection[Any], value: Any, what: str) -> None:
    if value not in list(choices):
        raise TokenlabError(f"{what} must be one of {list(choices)}, not {value!r}.")
