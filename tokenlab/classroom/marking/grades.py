"""A grade counts only when we know whose it is, and that it is right. Here is every doubt."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from tokenlab.classroom.assignments import Assignment
from tokenlab.classroom.marking.decisions import INVESTIGATE, NOBODY, OWNER, Decisions
from tokenlab.classroom.marking.gradebook import Gradebook, Person
from tokenlab.classroom.marking.marker import Mark
from tokenlab.classroom.marking.submissions import (
    MOODLE,
    Submission,
    as_uploaded,
    original_name,
    parsed,
)
from tokenlab.exercises.result import PASSED


@dataclass
class Grade:
    work: Submission
    marks: Mapping[str, Mark]  # empty if marking was stopped before this work
    worth: Mapping[str, float]  # of each exercise, and of the Investigate if it has points
    given: Mapping[str, float]  # by the instructor, in place of a mark
    owners: list[Person] = field(default_factory=list)  # several for a group
    questions: dict[str, str] = field(default_factory=dict)  # by the column that answers each
    listed_as: list[Person] = field(default_factory=list)  # on the sheet and the pages

    def points_for(self, name: str) -> float | None:
        if name in self.given:
            return self.given[name]
        if name in self.questions or name not in self.marks:
            return None
        return self.worth[name] if self.marks[name].status == PASSED else 0

    @property
    def points(self) -> float | None:
        """None for work that is held back, left out or not marked."""
        if self.questions or not self.owners or not self.marks:
            return None
        total = round(sum(self.points_for(name) or 0 for name in self.worth), 6)
        return int(total) if total == int(total) else total

    @property
    def reasons(self) -> list[str]:
        """Why it is held back."""
        return list(dict.fromkeys(self.questions.values()))


def graded(
    everyone: Sequence[Submission],
    marks: Mapping[str, Mapping[str, Mark]],
    task: Assignment,
    book: Gradebook | None,
    decisions: Decisions,
) -> list[Grade]:
    """`marks` is by each work's key."""
    grades = []
    for work in everyone:
        grade = Grade(work, marks.get(work.key, {}), decisions.worth, decisions.points(work))
        grade.listed_as = [Person(work.name, work.id)]
        grades.append(grade)
        named = decisions.owners(work.key)
        if [name.casefold() for name in named] == [NOBODY]:
            continue
        _find_owners(grade, named, book, decisions.path.name)
        doubts = doubts_about(work, grade.marks, task)
        if INVESTIGATE in grade.worth:
            doubts[INVESTIGATE] = "The Investigate has no points yet."
        for column, earlier in decisions.outdated(work, everyone).items():
            doubts[column] = f"The work has changed since you wrote {earlier} under {column}."
        answered = [*grade.given, OWNER] if named else grade.given
        grade.questions |= {name: why for name, why in doubts.items() if name not in answered}
    _hold_rivals(grades, book)
    return grades


def without_work(
    grades: Sequence[Grade], book: Gradebook, decisions: Decisions, marked: Mapping[str, Submission]
) -> dict[Person, str]:
    """Who has no work here, each with the label of their work in an earlier marking, or ""."""
    earlier = {}
    for key, work in marked.items():
        for who in _people(work, decisions.owners(key), book):
            earlier[who] = work.label
    with_work = {person for grade in grades for person in grade.owners}
    return {who: earlier.get(who, "") for who in book.people if who not in with_work}


def _people(work: Submission, named: list[str], book: Gradebook | None) -> Sequence[Person | str]:
    """Those whom the instructor named, or else whom the files name. A string is a doubt."""
    if book:
        return [book.person_called(name) for name in named] or [book.owner_of(work)]
    return [Person(name) for name in named] or [Person(work.name, work.id)]


def _find_owners(grade: Grade, named: list[str], book: Gradebook | None, file: str) -> None:
    work = grade.work
    found = _people(work, named, book)
    doubts = [each for each in found if isinstance(each, str)]
    grade.owners = list(dict.fromkeys(each for each in found if isinstance(each, Person)))
    is_one_learner = named or work.system == MOODLE or (work.id and book)
    if not is_one_learner and (notebooks := _rival_notebooks(work, grade.marks)):
        doubts.append(
            f"{', '.join(notebooks[:3])} answer the same exercise. If they are different "
            "people's, move each into a folder of its own."
        )
    if doubts:
        grade.questions[OWNER] = " ".join([*doubts, f"Write its owner under '{OWNER}' in {file}."])
    else:
        grade.listed_as = grade.owners


def _rival_notebooks(work: Submission, exercises: Collection[str]) -> list[str]:
    for exercise in exercises:
        files = work.answering(exercise)
        different = set(map(as_uploaded, files)) if work.id else files
        if len(different) > 1:
            return files
    return []


def _hold_rivals(grades: Sequence[Grade], book: Gradebook | None) -> None:
    """Nobody gets two grades, and we do not choose between them."""
    by_owner: dict[object, list[Grade]] = defaultdict(list)
    for grade in grades:
        for person in grade.owners:
            by_owner[person if book else person.id or original_name(person.name)].append(grade)
    for rivals in by_owner.values():
        if len(rivals) > 1:
            labels = " and ".join(grade.work.label for grade in rivals)
            why = f"{labels} seem to be one person's. Give the one that does not count to {NOBODY}."
            for grade in rivals:
                grade.questions.setdefault(OWNER, why)


def doubts_about(work: Submission, marks: Mapping[str, Mark], task: Assignment) -> dict[str, str]:
    """The exercises whose marks may be wrong, each with the reason."""
    if not marks:
        return {}
    if not any(work.answering(name) for name in marks):
        return dict.fromkeys(marks, " ".join(work.problems) or _why_no_answer(work))
    if other := _other_assignment(work, task):
        return dict.fromkeys(marks, f"This is another assignment: {other}.")
    doubts = {}
    for name, mark in marks.items():
        if mark.held:
            doubts[name] = f"{name}: {mark.held.rstrip('.')}."
        elif work.problems and mark.status != PASSED:  # the answer may be in what we cannot read
            doubts[name] = " ".join(work.problems)
    return doubts


def _why_no_answer(work: Submission) -> str:
    files = ", ".join(list(work.files)[:5])
    if work.work:
        return f"None of the exercises is in {files}. It may be for another assignment."
    return f"There is no notebook among {files}." if files else "The folder is empty."


def _other_assignment(work: Submission, task: Assignment) -> str:
    """What the notebooks say that they are, if none says that it is this assignment."""
    if not task.points:
        return ""
    other = ""
    for notebook in (parsed(work.files[name]) for name in work.work):
        match None if isinstance(notebook, str) else notebook.get("metadata"):
            case {"tokenlab": {"assignment": {"title": title, "points": dict(points)}}}:
                if title == task.title and set(task.points) <= set(points):
                    return ""
                other = f"{title!r}, with {', '.join(points)}"
    return other
