"""What the command `check` says on the screen."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import regex

from tokenlab.classroom.assignments import Assignment
from tokenlab.classroom.marking.decisions import OWNER
from tokenlab.classroom.marking.gradebook import Person
from tokenlab.classroom.marking.grades import Grade, doubts_about
from tokenlab.classroom.marking.marker import Mark
from tokenlab.classroom.marking.submissions import Submission
from tokenlab.cli.options import printable
from tokenlab.exercises.result import PASSED

_RIGHT_TO_LEFT = regex.compile(r"(?P<letter>[\p{bc=R}\p{bc=AL}]\p{M}*)(?: *(?&letter))*")


def show_found(everyone: list[Submission]) -> None:
    rules, counts = [], Counter(work.system for work in everyone)
    for system, count in counts.most_common():
        rule = f"the ids in {system}'s file names" if system else "a file, folder or zip each"
        rules.append(f"{count} by {rule}" if len(counts) > 1 else f"by {rule}")
    learners = "learner" if len(everyone) == 1 else "learners"
    show(f"Found {len(everyone)} {learners}, {' and '.join(rules)}.")


def show_marks(who: str, work: Submission, marks: dict[str, Mark], task: Assignment) -> None:
    doubts = doubts_about(work, marks, task)
    sure = {name: mark for name, mark in marks.items() if name not in doubts}
    passed = sum(mark.status == PASSED for mark in sure.values())
    score = [f"{passed} of {len(marks)} passed"] if sure else []
    score += [f"{len(doubts)} held back"] if doubts else []
    show(f"{who}: {', '.join(score)}")
    for name, mark in sure.items():
        if mark.status != PASSED:
            show(f"  {name}: {mark.status}" + (f" ({mark.reason})" if mark.reason else ""))


def show_what_is_left(grades: list[Grade], absent: dict[Person, str], decisions_file: Path) -> None:
    earlier = [f"{who.name}, from {label}" for who, label in absent.items() if label]
    show_all("Marked earlier, and not part of this run", earlier)
    if missing := [who.name for who, label in absent.items() if not label]:
        show_all("In the gradebook, with no work here and so no grade", missing)
        show(f"  If some worked in a group, name all its members under '{OWNER}'.")
    if stopped := sum(not grade.marks for grade in grades):
        show(f"Learners who are not marked: {stopped}. Run the same command again to go on.")
    held = [grade for grade in grades if grade.questions]
    if held:
        show(f"HELD BACK, with no grade until you decide ({len(held)}):")
    for grade in held:
        show(f"  {grade.work.label}: {' '.join(grade.reasons)}")
    todo = "Replace each ?" if held else "Nothing is held back. To correct a mark, write its points"
    show(f"{todo} in {decisions_file}, and run the same command again.")


def show_all(heading: str, items: Sequence[object]) -> None:
    if items:
        show(f"{heading} ({len(items)}): {'; '.join(map(str, items))}.")


def show(line: str) -> None:
    """Names and answers are the learners', so no control character in them reaches the screen."""
    # Set apart, an Arabic or Hebrew name cannot turn the numbers beside it around.
    line = _RIGHT_TO_LEFT.sub("\u2068\\g<0>\u2069", printable(line))
    with suppress(OSError):  # the terminal may be gone, but the files must still be written
        print(line, flush=True)
