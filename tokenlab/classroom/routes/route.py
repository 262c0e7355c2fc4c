"""Read a route's file."""

import tomllib
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from tokenlab.classroom.notebooks import find_lesson
from tokenlab.errors import TokenlabError
from tokenlab.exercises.catalog import by_lesson
from tokenlab.files import read_whole, user_path
from tokenlab.formats.text import as_text
from tokenlab.sources import ROUTES

OURS = {path.stem: path for path in sorted(ROUTES.glob("*.toml"))}
LARGEST = 1_000_000  # bytes


@dataclass(frozen=True)
class Stop:
    lesson: str  # a number, or a notebook beside the route's file
    section: str  # a heading, without its number. The lesson's title stands for its opening
    until: str = ""  # the first paragraph to leave out
    recall: str = ""  # a cell of an earlier stop, whose result the stop's first Predict asks about
    minutes: str = ""
    show: str = ""  # a note for the instructor

    @property
    def is_ours(self) -> bool:
        return not self.lesson.endswith(".ipynb")


@dataclass(frozen=True)
class Route:
    file: Path
    title: str
    stops: list[Stop]
    homework: list[str]

    def lesson(self, stop: Stop) -> Path:
        if stop.is_ours:
            return find_lesson(stop.lesson)
        return self.file.parent / stop.lesson


def read_route(name: str) -> Route:
    """One of ours, by its minutes, or an instructor's file."""
    file = OURS.get(name, user_path(name))
    if not file.is_file():
        raise TokenlabError(
            f"There is no route {name}.", f"Choose {' or '.join(OURS)}, or name a file."
        )
    found = _read_toml(file)
    title = found.pop("title", file.stem)
    homework = found.pop("homework", [])
    listed = found.pop("stop", [])
    if found or not listed or not isinstance(listed, list) or not isinstance(homework, list):
        advice = f"Remove {', '.join(found)}." if found else ""
        raise TokenlabError(f"{file} takes a title, a list homework, and each [[stop]].", advice)
    stops = [_stop(fields, f"{file}, stop {number}") for number, fields in enumerate(listed, 1)]
    homework = [str(entry) for entry in homework]
    for entry in homework:
        _check_homework(entry, file)
    return Route(file, str(title), stops, homework)


def _read_toml(file: Path) -> dict:
    data = read_whole(file, LARGEST, "That is too large for a route. Check the path.")
    try:
        return tomllib.loads(as_text(data).read())
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise TokenlabError(
            f"{file} is not TOML in UTF-8: {error}.",
            'Write text in straight quotes: lesson = "03".',
        ) from None


def _stop(fields: dict, place: str) -> Stop:
    try:
        return Stop(**{key: str(value) for key, value in fields.items()})
    except (TypeError, AttributeError):
        raise TokenlabError(
            f"{place}: it must have a lesson and a section. It may also have until, recall, "
            f"minutes and show, and nothing else. It has {fields}."
        ) from None


def _check_homework(entry: str, route: Path) -> None:
    """A name must be an exercise: ours, or one in a file beside the route. A sentence is free."""
    name = entry.partition(":")[0]  # as for `tokenlab assign`, points may follow
    ours = [exercise.name for group in by_lesson().values() for exercise in group]
    if " " in entry or not (name.isascii() and name.isidentifier()) or name in ours:
        return
    beside = [*route.parent.glob("*.py"), *route.parent.glob("*.ipynb")]
    if any(f"def {name}(".encode() in file.read_bytes() for file in beside):
        return
    nearest = get_close_matches(name, ours, n=1)
    raise TokenlabError(
        f"{route}: the homework {name!r} is no exercise.",
        f"Did you mean {nearest[0]}?" if nearest else "Write other homework as a sentence.",
    )
