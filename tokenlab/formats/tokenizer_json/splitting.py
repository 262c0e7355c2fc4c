"""The pre-tokenizer Split of `tokenizers`, with its five behaviours."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import regex

from tokenlab.errors import TokenlabError
from tokenlab.pipeline.steps import Splitting

BEHAVIOURS = ("Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous")


@dataclass(frozen=True)
class SplitAt(Splitting):
    """Cut at the pattern's matches. `behaviour` says what becomes of the matches themselves."""

    pattern: str
    behaviour: str
    invert: bool = False
    literal: bool = False  # the pattern is plain text, and no regular expression
    name: str = "split by pattern"

    def apply(self, text: str) -> list[str]:
        cuts, after_match = [], None
        parts = [(a, b, found != self.invert) for a, b, found in _parts(self._compiled, text)]
        if self.behaviour == "Removed":
            return [text[start:end] for start, end, match in parts if start < end and not match]
        for start, _, match in parts:
            if after_match is None or not _stays_joined(self.behaviour, after_match, match):
                cuts.append(start)
            after_match = match
        return [text[start:end] for start, end in zip(cuts, [*cuts[1:], len(text)]) if start < end]

    @cached_property
    def _compiled(self) -> regex.Pattern[str]:
        return regex.compile(regex.escape(self.pattern) if self.literal else self.pattern)


def _stays_joined(behaviour: str, left_is_match: bool, right_is_match: bool) -> bool:
    if left_is_match == right_is_match:
        return behaviour == "Contiguous"
    return behaviour == ("MergedWithNext" if left_is_match else "MergedWithPrevious")


def _parts(pattern: regex.Pattern[str], text: str) -> Iterator[tuple[int, int, bool]]:
    """(start, end, is it a match?) for the whole text, as Oniguruma walks through it."""
    seconds = 2 + len(text) / 50_000
    done, place, last_end = 0, 0, -1
    try:
        while place <= len(text) and (match := pattern.search(text, place, timeout=seconds)):
            start, end = match.span()
            if start == end == last_end:  # an empty match right after another does not count
                place += 1
                continue
            if done < start:
                yield done, start, False
            yield start, end, True
            done = place = last_end = end
    except TimeoutError:
        raise TokenlabError(
            f"The tokenizer's pattern {pattern.pattern!r} takes too long on this text. "
            "Encode it in shorter parts."
        ) from None
    if done < len(text):
        yield done, len(text), False
