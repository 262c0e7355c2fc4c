"""The records of a JSON, JSONL or CSV file, read one at a time."""

import csv
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from statistics import multimode
from typing import Any

from tokenlab.errors import TokenlabError
from tokenlab.sources.corpus_files import NotACorpus
from tokenlab.sources.records import NAME_THE_FIELD

MAX_RECORD = 256_000_000  # characters
HEADER_WITHIN = 20  # lines; a title or a few notes may stand above a table
SEPARATORS = "\t,;|"
ALONE = "\x1f"  # a separator that no file has, so that a lone column is not cut at its commas

_BLANK = re.compile(r"[\s\ufeff]*")  # files joined end to end keep their byte order marks
_DECODER = json.JSONDecoder()
_COLUMN_NAME = re.compile(r"\w+([ -]\w+)?")  # a sentence is a first row of text, and no header

Header = tuple[int, str, list[str]]  # the number of its line, its separator and its cells


class BadJson(TokenlabError):
    """The text is readable, but breaks the rules of JSON."""


def json_records(blocks: Iterator[str]) -> Iterator[tuple[int, Any]]:
    """Each record, after the number of the line where it starts. A broken one is a BadJson."""
    window = _Window(blocks)
    while first := window.peek():
        try:
            if first == "[":
                yield from _members(window)
            else:
                yield window.line, window.value()
        except BadJson as error:
            yield window.line, error
            if first == "[":  # nothing tells where the list's next member starts
                return
            window.skip_record()


def _members(window: "_Window") -> Iterator[tuple[int, Any]]:
    window.step()
    while window.peek() != "]":
        yield window.line, window.value()
        if window.peek() == ",":
            window.step()
        elif window.peek() != "]":
            raise _broken("a , or ] is missing" if window.peek() else "the file is cut off")
    window.step()


def _broken(cause: str) -> BadJson:
    return BadJson(f"{cause}.", "Mend or remove it.")


class _Window:
    """The part of the file that is in memory, and our place in it."""

    def __init__(self, blocks: Iterator[str]) -> None:
        self.blocks = blocks
        self.text, self.at, self.line = "", 0, 1

    def peek(self) -> str:
        """Pass over blank space and return the next character, or "" at the end."""
        while True:
            if blank := _BLANK.match(self.text, self.at):
                self._move(blank.end())
            if self.at < len(self.text) or not self._read_more():
                return self.text[self.at : self.at + 1]

    def step(self) -> None:
        self.at += 1

    def value(self) -> Any:
        while True:
            try:
                value, end = _DECODER.raw_decode(self.text, self.at)
            except json.JSONDecodeError as error:
                rest = self.text[error.pos :]
                # An error at the very end may mean only that the rest is still to be read.
                at_end = error.msg.startswith("Unterminated") or len(rest) < 12
                if not (at_end and self._read_more()):
                    raise _broken(self._cause(error, rest)) from None
            except (ValueError, RecursionError):
                raise _broken("the record is nested too deeply, or has a huge number") from None
            else:
                self._move(end)
                return value

    def skip_record(self) -> None:
        """Go on at the next line that begins as a record does."""
        while (start := self.text.find("\n{", self.at)) < 0:
            self._move(max(self.at, len(self.text) - 1))
            if not self._read_more():
                start = len(self.text)
                break
        self._move(start)

    def _cause(self, error: json.JSONDecodeError, rest: str) -> str:
        if error.msg.startswith("Unterminated") or not rest.strip():
            return "the record is cut off"
        line = self.line + self.text.count("\n", self.at, error.pos)
        if rest.startswith("\n"):
            return f"the record is cut off, or a string runs over the end of line {line}"
        where = f" on line {line}" if line != self.line else ""
        fault = error.msg.removesuffix(" at")
        return f"the record is not valid JSON ({fault} at {rest[:20]!r}{where})"

    def _move(self, to: int) -> None:
        self.line += self.text.count("\n", self.at, to)
        self.at = to

    def _read_more(self) -> bool:
        """At least double what is unread, so that a long record is parsed only a few times."""
        parts, added = [self.text[self.at :]], 0
        if len(parts[0]) > MAX_RECORD:
            raise _broken(f"the record is longer than {MAX_RECORD:,} characters")
        for block in self.blocks:
            parts.append(block)
            added += len(block)
            if added > len(parts[0]):
                break
        if added:
            self.text, self.at = "".join(parts), 0
        return added > 0


def table_records(
    blocks: Iterator[str], path: Path, columns: Sequence[str]
) -> Iterator[tuple[int, Any]]:
    """Each row's cells in these columns, after the number of the line where it starts.

    With no columns named, a record is the row's text: its only cell, or the one under "text".
    """
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD))
    lines = _lines(blocks, path)
    top = list(islice(lines, HEADER_WITHIN))
    if not columns and not "".join(top).strip():
        return
    above, separator, names = _header(top, path, columns) if columns else _text_header(top, path)
    spaced = len(names) > 1 and all(name.startswith(" ") for name in names[1:])  # typed as a, b, c
    body = chain(top[above:], lines)
    rows = csv.reader(body, delimiter=separator, skipinitialspace=spaced, strict=True)
    header, line = list(map(_plain, names)), above + 1
    places = {c: header.index(_plain(c)) if len(header) > 1 else 0 for c in columns or ["text"]}
    try:
        for row in rows:
            if "".join(row).strip() and list(map(_plain, row)) != header:
                if len(row) <= max(places.values()) or any(row[len(header) :]):
                    raise csv.Error(f"the header has {len(header)} cells, and this row {len(row)}")
                yield line, {column: row[place] for column, place in places.items()}
            line = above + rows.line_num + 1
    except csv.Error as error:
        raise TokenlabError(
            f"{path}, line {line}: {error}. The row may be cut off.",
            "Text that holds a quotation mark, a separator or a line end must stand in quotation "
            "marks, with its own doubled.",
        ) from None


def _header(top: list[str], path: Path, columns: Sequence[str]) -> Header:
    """The first line that names the columns."""
    for number, line in enumerate(top, start=1):
        for separator in ALONE + SEPARATORS:
            names = next(csv.reader([line], delimiter=separator), [])
            counts = [list(map(_plain, names)).count(_plain(column)) for column in columns]
            if max(counts) > 1:
                cause = f"{path}, line {number}: two columns have one name."
                raise TokenlabError(cause, "Rename one.")
            if all(counts):
                return number, separator, names
    wanted = " and ".join(map(repr, columns))
    cause = f"{path} has no column {wanted}. {_columns_in(top)}"
    raise NotACorpus(cause, NAME_THE_FIELD, setting="field")


def _text_header(top: list[str], path: Path) -> Header:
    """The header of a table that has a column "text", or only one column."""
    number, _, names = _likely_header(top)
    with suppress(NotACorpus):
        return _header(top[:number], path, ["text"])  # further down, "text" would be a cell
    is_title = not "".join(top[number : number + 1]).strip()
    if len(names) == 1 and _COLUMN_NAME.fullmatch(_plain(names[0])) and not is_title:
        return number, ALONE, names
    cause = f"{path} is a table, and no field names its text. {_columns_in(top)}"
    raise NotACorpus(cause, NAME_THE_FIELD, setting="field")


def _likely_header(top: list[str]) -> Header:
    """The first row with as many cells as most rows have, by the separator that gives the most."""
    choices: list[Header] = [(0, ALONE, [])]
    for separator in SEPARATORS:
        reader = csv.reader(top, delimiter=separator)
        rows = [(reader.line_num, separator, row) for row in reader if "".join(row).strip()]
        if rows:
            width = max(multimode(len(cells) for _, _, cells in rows))
            choices.append(next(row for row in rows if len(row[2]) == width))
    return max(choices, key=lambda header: len(header[2]))


def _columns_in(top: list[str]) -> str:
    names = [repr(name.strip()[:40]) for name in _likely_header(top)[2][:20]]
    return f"Its header row seems to be {', '.join(names) or 'nothing'}."


def _plain(cell: str) -> str:
    return cell.strip(' \t\xa0\ufeff"').casefold()


def _lines(blocks: Iterator[str], path: Path) -> Iterator[str]:
    held: list[str] = []
    for block in chain(blocks, ["\n"]):
        *ended, rest = block.split("\n")
        for end in ended:
            yield "".join([*held, end, "\n"])
            held = []
        held.append(rest)
        if len(held) * len(rest) > MAX_RECORD:
            raise TokenlabError(
                f"{path} has a line of over {MAX_RECORD:,} characters.", "Split it."
            )
