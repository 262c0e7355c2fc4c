"""The file in which the instructor decides: a row for each piece of work, and a ? for each doubt.

Only what the instructor typed is read back. Every ? is worked out anew at each marking.
"""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

from tokenlab.classroom.marking.submissions import Submission
from tokenlab.classroom.marking.tables import Row, folded, number_in, read_table
from tokenlab.errors import TokenlabError
from tokenlab.files import write_csv

LEARNER, OWNER, INVESTIGATE = "learner", "belongs to", "Investigate"
KEY, WHY = "work key", "held because"
MAXIMUM = "maximum"  # the key of the row that says what each column is worth
OPEN, NOBODY = "?", "nobody"


class Decisions:
    def __init__(self, path: Path, worth: Mapping[str, float]) -> None:
        """`worth` is each exercise's points. `self.worth` also has the Investigate's, if any."""
        self.path, self.worth = path, dict(worth)
        self._columns = [OWNER, *worth, INVESTIGATE]  # those that the instructor fills in
        self._header, self._rows = self._read() if path.exists() else ([], [])
        top = self._row(MAXIMUM)
        if investigate := self._number(top, INVESTIGATE, None):
            self.worth[INVESTIGATE] = investigate
        for name, points in worth.items():
            if top.get(name) and number_in(top[name]) != points:
                warnings.warn(
                    f"{name} is worth {points:g}, not {top[name]} as in {path.name}. "
                    "An exercise's points come from the assignment.",
                    stacklevel=1,
                )

    def _read(self) -> tuple[list[str], list[Row]]:
        header, rows = read_table(self.path, [LEARNER, *self._columns, KEY, WHY])
        if not {LEARNER, OWNER, INVESTIGATE, KEY} <= set(header) or len(set(header)) < len(header):
            raise TokenlabError(
                f"{self.path} must have each of these headings once: {LEARNER}, {OWNER}, "
                f"{INVESTIGATE}, {KEY}. Mend it, or rename the file to start again."
            )
        seen = set()
        for row in rows:
            row[KEY] = row[KEY].lower()
            if row[KEY] in seen or (not row[KEY] and self._typed(row)):
                raise TokenlabError(
                    f"In {self.path}, the row of {row[LEARNER]!r} has no {KEY} of its own. "
                    "Type in the rows that are there, and add none."
                )
            if row[KEY]:
                seen.add(row[KEY])
        return header, rows

    def owners(self, key: str) -> list[str]:
        """Whom the instructor named for the work with that key, as typed."""
        typed = self._typed(self._row(key)).get(OWNER, "").replace("；", ";")
        return [name.strip() for name in typed.split(";") if name.strip()]

    def points(self, work: Submission) -> dict[str, float]:
        """The points that the instructor gave, by exercise."""
        row = self._row(work.key)
        columns = [column for column in self._typed(row) if column != OWNER]
        return {name: self._number(row, name, self.worth.get(name, 0)) for name in columns}

    def outdated(self, work: Submission, everyone: Sequence[Submission]) -> Row:
        """What was decided for other work under this name, which has since been replaced."""
        decided: Row = {}
        for row in self._replaced_by(work, everyone):
            decided |= self._typed(row)
        return decided

    def save(self, asked: Sequence[tuple[Submission, Mapping[str, str]]]) -> None:
        """Write each work's questions, by column. Whatever the instructor typed stays."""
        everyone = [work for work, _ in asked]
        ours = [LEARNER, *self._columns, KEY, WHY]
        header = ours + [name for name in self._header if name not in ours]
        rows = [dict(row) for row in self._rows if row[KEY] != MAXIMUM]
        by_key = {row[KEY]: row for row in rows}
        for work, questions in asked:
            for old in self._replaced_by(work, everyone):
                self._ask(by_key[old[KEY]], {})
                by_key[old[KEY]][WHY] = "Other work under this name has replaced this one."
            if work.key not in by_key:
                rows.append(by_key.setdefault(work.key, {KEY: work.key}))
            by_key[work.key][LEARNER] = work.label
            self._ask(by_key[work.key], questions)
        top = self._row(MAXIMUM) | {LEARNER: "(out of)", INVESTIGATE: "0", KEY: MAXIMUM}
        top |= {name: f"{points:g}" for name, points in self.worth.items()}
        table = [[row.get(name, "") for name in header] for row in [top, *rows]]
        # The file may be open in a spreadsheet, so it is left alone if there is no news.
        if table == [[row.get(name, "") for name in header] for row in self._rows]:
            return
        try:
            write_csv(self.path, [header, *table], overwrite=True)
        except TokenlabError as error:
            if not self._rows or not isinstance(error.__cause__, PermissionError):
                raise
            warnings.warn(  # Windows locks a file that is open in Excel
                f"Your decisions count, but {self.path} cannot be updated. If it is open in a "
                "spreadsheet, close it, and run the command again.",
                stacklevel=1,
            )

    def _ask(self, row: Row, questions: Mapping[str, str]) -> None:
        typed = self._typed(row)
        for column in self._columns:
            row[column] = typed.get(column, OPEN if column in questions else "")
        row[WHY] = " ".join(dict.fromkeys(questions.values()))

    def _replaced_by(self, work: Submission, everyone: Sequence[Submission]) -> list[Row]:
        who = work.key.partition("-")[0]
        same_name = [row for row in self._rows if row[KEY].partition("-")[0] == who]
        return [row for row in same_name if all(row[KEY] != each.key for each in everyone)]

    def _row(self, key: str) -> Row:
        return next((row for row in self._rows if row[KEY] == key), {})

    def _typed(self, row: Row) -> Row:
        cells = {name: row.get(name, "") for name in self._columns}
        return {name: cell for name, cell in cells.items() if folded(cell) not in ("", OPEN)}

    def _number(self, row: Row, column: str, most: float | None) -> float:
        cell = row.get(column) or "0"
        number = number_in(cell)
        if number is not None and (most is None or number <= most):
            return number
        advice = "Write a number" if most is None else f"Write a number from 0 to {most:g}"
        if number and not most:
            advice = f"First write what {column} is worth, in the row (out of)"
        raise TokenlabError(f"In {self.path}, {row[LEARNER]} has {cell!r} for {column}. {advice}.")
