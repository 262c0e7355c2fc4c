"""Each learner's marks are saved as soon as they are known, so unchanged work is marked once.

That lets a marking go on after it was stopped, and makes deciding and late work quick.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from tokenlab import exercises
from tokenlab.classroom.marking.marker import Mark, Marker
from tokenlab.classroom.marking.submissions import Submission
from tokenlab.errors import TokenlabError, seeded
from tokenlab.exercises.exercise import Exercise
from tokenlab.exercises.result import Result


class _Entry(NamedTuple):
    key: str
    work: Submission
    settings: str
    seed: int
    marks: dict[str, Mark]


class Journal:
    """A file with a line of JSON for each marked work. Lines are only added."""

    def __init__(self, path: Path, marker: Marker, own: Iterable[Exercise]) -> None:
        self.path, self.seed = path, marker.seed
        self.settings = _settings(marker, own)

    def read(self, seed: int | None) -> dict[str, dict[str, Mark]]:
        """The latest marks by each work's key. With a seed, only those that it gave."""
        return {
            entry.key: entry.marks
            for entry in self._entries()
            if entry.settings == self.settings and seed in (None, entry.seed)
        }

    def all_work(self) -> dict[str, Submission]:
        """Whose work has ever been marked, by its key. The files are not kept."""
        return {entry.key: entry.work for entry in self._entries()}

    def _entries(self) -> Iterator[_Entry]:
        for line in self.path.read_bytes().splitlines() if self.path.exists() else []:
            try:
                saved = json.loads(line)
                work = Submission(**saved["who"])
                marks = {name: Mark(Result(**m[0]), *m[1:]) for name, m in saved["marks"].items()}
                yield _Entry(saved["work"], work, saved["settings"], saved["seed"], marks)
            except (ValueError, KeyError, TypeError):
                continue  # a full disk cut it off, so that work is marked again

    def add(self, work: Submission, marks: Mapping[str, Mark]) -> None:
        plain = {name: [asdict(mark.result), *mark[1:]] for name, mark in marks.items()}
        entry = {"work": work.key, "settings": self.settings, "seed": self.seed, "marks": plain}
        entry["who"] = {"name": work.name, "id": work.id, "source": work.source}
        try:
            with self.path.open("a", encoding="utf-8") as file:
                file.write("\n" + json.dumps(entry))  # the line before may be cut off
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise TokenlabError(
                f"Cannot save the marks in {self.path}: {error.strerror}. Mend that, and run the "
                "same command again. It goes on where it stopped."
            ) from None


def _settings(marker: Marker, own: Iterable[Exercise]) -> str:
    """A checksum of all that a mark depends on, other than the work and the seed."""
    checksum = hashlib.sha256(ascii([sorted(marker.names), marker.limit, marker.sandbox]).encode())
    folders = [Path(__file__).parent, *map(Path, exercises.__path__)]
    beside_own = [file.parent for file in marker.files]  # for the modules that those import
    for folder in [*folders, *beside_own]:
        for file in sorted(folder.glob("*.py")):
            checksum.update(file.read_bytes())
    for exercise in own:  # their cases and answers may come from any file
        with suppress(Exception):  # the marker reports a mistake, if it meets one with its own seed
            for case in exercise.cases(seeded(0)):
                checksum.update(ascii([case, exercise.expected(*case)]).encode())
    return checksum.hexdigest()
