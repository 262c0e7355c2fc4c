"""Read a table that an instructor exported, or saved from a spreadsheet."""

import csv
import io
import re
import unicodedata
from collections.abc import Collection
from pathlib import Path

from tokenlab.errors import TokenlabError
from tokenlab.files import read_whole
from tokenlab.formats.text import as_text

LARGEST = 50_000_000  # bytes
Row = dict[str, str]


def read_table(path: Path, known: Collection[str]) -> tuple[list[str], list[Row]]:
    """The header and the rows. The header is the first line with two `known` names, if any."""
    data = read_whole(path, LARGEST, "That is too large for a class's table. Check the path.")
    try:
        text = as_text(data).read()
    except UnicodeError:
        raise TokenlabError(f"{path} is not a CSV file in UTF-8. Save it as 'CSV UTF-8'.") from None
    csv.field_size_limit(max(csv.field_size_limit(), LARGEST))  # Moodle exports whole essays
    for start, line in enumerate(text.split("\n", 20)[:20]):  # a title may stand above the header
        for separator in ",;\t":
            cells = [cell for row in _lines(line, separator, strict=False) for cell in row]
            if len(set(_header(cells, known)) & set(known)) >= 2:
                return _table(path, text.split("\n", start)[-1], separator, known)
    return [], []


def _table(
    path: Path, text: str, separator: str, known: Collection[str]
) -> tuple[list[str], list[Row]]:
    try:
        first, *lines = _lines(text, separator, strict=True)
    except csv.Error as error:  # a quote that is not closed would swallow the rows after it
        raise TokenlabError(f'{path} has a " in the wrong place: {error}.') from None
    header = _header(first, known)
    for line in lines:
        if any(line[len(header) :]):
            raise TokenlabError(
                f"{path} has more cells than headings in the row of {line[0]!r}. Give each column "
                f'a heading, and put text that holds a {separator!r} in "quotes".'
            )
    return header, [dict(zip(header, line + [""] * len(header))) for line in lines]


def _header(cells: list[str], known: Collection[str]) -> list[str]:
    """A known heading gets its own spelling back, and an empty one gets a name."""
    spelling = {folded(name): name for name in known}
    names = [cell if cell in known else spelling.get(folded(cell), cell) for cell in cells]
    return [name or f"column {number}" for number, name in enumerate(names, start=1)]


def folded(text: str) -> str:
    """The same whatever the case and the width of the letters, and for _ as for a space."""
    return unicodedata.normalize("NFKC", text).casefold().replace("_", " ")


def _lines(text: str, separator: str, strict: bool) -> list[list[str]]:
    lines = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
    return [[cell.strip() for cell in line] for line in lines if "".join(line).strip()]


def number_in(cell: str) -> float | None:
    """2, 0.5 or 0,5. But 1,000 may be one or a thousand, so it is no number."""
    cell = folded(cell)
    if not re.fullmatch(r"\d+|\d*\.\d+|\d*,\d\d?", cell):
        return None
    return float(cell.replace(",", "."))
