"""What marking writes: the sheet, a page for each learner, and the Investigate answers."""

import hashlib
import html
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from nbformat import NotebookNode

from tokenlab.classroom import notebooks
from tokenlab.classroom.marking.decisions import INVESTIGATE, OWNER
from tokenlab.classroom.marking.gradebook import Person
from tokenlab.classroom.marking.grades import Grade
from tokenlab.classroom.marking.submissions import Submission, defining, readable_cells
from tokenlab.exercises.result import PASSED
from tokenlab.files import numbered, write_whole
from tokenlab.sources.translations import ENGLISH, sayings
from tokenlab.views.kit import note, page, tag

HELD, DECIDED, NOT_MARKED = "held back", "decided", "not marked"
STYLE = """body {font: 16px/1.5 sans-serif; max-width: 50em; margin: 2em auto; padding: 0 1em}
pre {white-space: pre-wrap} body {overflow-wrap: anywhere} td, th {padding: 2px 12px}"""


def sheet(
    grades: Iterable[Grade], absent: Mapping[Person, str], names: Sequence[str]
) -> list[list]:
    # Programs read this sheet, so a new column goes at the end.
    header = ["learner", "passed", "out of", *names, "reasons", "id", "late", "flags", "points"]
    header.append(INVESTIGATE)
    rows: list[dict[str, object]] = []
    for grade in grades:
        statuses = {name: _status(grade, name) for name in names}
        row: dict[str, object] = {**statuses, "points": grade.points}
        row["reasons"] = "\n".join(_reasons(grade))
        row["flags"] = "\n".join(grade.reasons) if grade.owners or grade.questions else "left out"
        row["late"] = "late" if grade.work.late else ""
        row[INVESTIGATE] = grade.given.get(INVESTIGATE)
        if grade.marks:
            row |= {"passed": list(statuses.values()).count(PASSED), "out of": len(names)}
        rows += [row | {"learner": who.name, "id": who.id} for who in grade.listed_as]
    for who, earlier in absent.items():
        why = f"marked earlier, from {earlier}" if earlier else "nothing handed in"
        rows.append({"learner": who.name, "id": who.id, "reasons": why})
    return [header, *([row.get(column) for column in header] for row in rows)]


def _status(grade: Grade, name: str) -> str:
    if not grade.marks:
        return NOT_MARKED
    if name in grade.given:
        return DECIDED
    return HELD if name in grade.questions else grade.marks[name].status


def _reasons(grade: Grade) -> Iterator[str]:
    for name, mark in grade.marks.items():
        if name in grade.given:
            yield f"{name}: you gave {grade.given[name]:g} of {grade.worth[name]:g}"
        elif mark.reason:
            yield f"{name}: {mark.reason}"


def write_feedback(grades: Iterable[Grade], title: str, folder: Path) -> Iterator[Path]:
    """A page for each learner whose work we know. Yields those that did not get their usual name.

    A page is replaced only by one about the same work, and only if nobody has edited it.
    """
    for grade in grades:
        if not grade.marks or not grade.owners or OWNER in grade.questions:
            continue
        for who in grade.listed_as:
            about = _checksum(ascii([title, list(grade.marks), grade.work.key, who.name, who.id]))
            stem = re.sub(r"[^\w-]+", "_", f"{who.name[:60]} {who.id}").strip("_") or "learner"
            names = numbered(folder / f"{stem}.html")
            path = next(name for name in names if not name.exists() or _is_about(about, name))
            write_whole(path, _signed(page(title, _feedback(grade, who), STYLE), about))
            if path.stem != stem:
                yield path


def _feedback(grade: Grade, who: Person) -> Iterator[object]:
    languages = {mark.result.language for mark in grade.marks.values()} - {ENGLISH}
    say = sayings(min(languages, default=ENGLISH))
    if grade.points is None:
        total = say("Your instructor has not decided your points yet.")
    else:
        possible = f"{sum(grade.worth.values()):g}"
        total = say("{got} of {possible} points").format(got=f"{grade.points:g}", possible=possible)
    # Without bdi, a name that runs from right to left would pull the number into itself.
    yield tag("p", tag("b", tag("bdi", who.name), f": {total}"))
    yield from map(note, grade.work.problems)
    for name, worth in grade.worth.items():
        points = grade.points_for(name)
        got = "?" if points is None else f"{points:g}"
        heading = say("Investigate") if name == INVESTIGATE else name
        yield tag("h2", f"{heading}: {got} / {worth:g}")
        if name in grade.given:
            yield tag("p", say("Your instructor gave these points."))
        elif points is not None:
            yield tag("div", grade.marks[name].result)


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _signed(content: bytes, about: str) -> bytes:
    return content + f"\n<!-- {_checksum(about + content.hex())} -->".encode()


def _is_about(about: str, path: Path) -> bool:
    data = path.read_bytes()
    return data == _signed(data.rpartition(b"\n")[0], about)


def investigations(
    everyone: Iterable[Submission], given: Collection[str], exercises: Collection[str]
) -> Iterator[object]:
    """What each learner wrote, other than exercises. `given` is the cells that were handed out."""
    for work in everyone:
        cells = [cell for name in work.work for cell in _from_investigate_on(work.files[name])]
        written = [cell for cell in cells if cell.source.strip() and cell.source not in given]
        answer = [c for c in written if not any(defining([c.source], n) for n in exercises)]
        yield tag("h2", tag("bdi", work.label))
        for cell in answer:
            yield from _shown(cell)
        if not answer:
            yield tag("p", "No answer.")


def _from_investigate_on(path: Path) -> list[NotebookNode]:
    """To the notebook's end. If the question is gone, the answer may be anywhere."""
    cells = readable_cells(path)
    asking = (at for at, cell in enumerate(cells) if notebooks.has_tag(cell, notebooks.INVESTIGATE))
    return cells[next(asking, 0) :]


def _shown(cell: NotebookNode) -> Iterator[object]:
    """A cell and its saved results, as text and pictures. None of its HTML is passed on."""
    look = "background:#f4f4f4;padding:8px" if cell.cell_type == "code" else "font:inherit"
    yield tag("pre", cell.source, style=look)
    for output in cell.get("outputs") or []:
        data = output.get("data") or {"text/plain": output.get("text", "")}
        if picture := data.get("image/png"):
            source = f"data:image/png;base64,{picture}"
            yield tag("img", src=source, alt="The learner's plot", style="max-width:100%")
        elif markup := data.get("text/html"):
            yield tag("pre", _words_of(str(markup))[:5000])
        else:
            yield tag("pre", str(data.get("text/plain", ""))[:5000])


def _words_of(markup: str) -> str:
    lines = re.sub(r"</tr>", "\n", re.sub(r"<style>[^<]*", "", markup))
    return html.unescape(re.sub(r"(?:<[^<>]*>)+", " ", lines))
