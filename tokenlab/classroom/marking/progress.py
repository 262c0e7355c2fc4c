"""A learner's own progress, from the results that are saved in their lessons. Nothing is run."""

from collections.abc import Iterator
from pathlib import Path

from nbformat import NotebookNode

from tokenlab.classroom.copies import language_of
from tokenlab.classroom.notebooks import read_notebook
from tokenlab.errors import TokenlabError
from tokenlab.exercises.catalog import by_lesson
from tokenlab.exercises.result import FAILED, NOT_ATTEMPTED, PASSED, Result
from tokenlab.sources.translations import languages, sayings


def progress(folder: Path) -> Iterator[str]:
    """A line for each lesson, and the total."""
    say = sayings(language_of(folder))
    score = say("{passed} of {total} passed")
    saved = []  # an exercise may be answered in a copy of its lesson, or in another notebook
    for path in sorted(folder.glob("*.ipynb")):
        try:
            saved += _saved_results(read_notebook(path))
        except TokenlabError as error:
            yield str(error)
    all_passed = all_exercises = 0
    for number, exercises in by_lesson().items():
        paths = list(folder.glob(f"{number}*.ipynb"))
        if not paths:
            continue
        statuses = {each.name: _status(each.name, saved) for each in exercises}
        passed = list(statuses.values()).count(PASSED)
        lesson = min((path.stem for path in paths), key=len)
        line = f"{lesson:<32}{score.format(passed=passed, total=len(statuses))}"
        if set(statuses.values()) != {NOT_ATTEMPTED}:  # a lesson that is not begun stays short
            for status, words in (FAILED, say("Failed:")), (NOT_ATTEMPTED, say("Still to do:")):
                if names := [name for name in statuses if statuses[name] == status]:
                    line += f"  {words} {', '.join(names)}"
        yield line
        all_passed += passed
        all_exercises += len(statuses)
    yield score.format(passed=all_passed, total=all_exercises)
    yield say("These are the saved results. To update them, run a check and save the notebook.")


def _saved_results(notebook: NotebookNode) -> list[str]:
    outputs = [output for cell in notebook.cells for output in cell.get("outputs") or []]
    texts = [each.get("data", {}).get("text/plain") or each.get("text", "") for each in outputs]
    return "\n".join(texts).splitlines()


def _status(name: str, saved: list[str]) -> str:
    """The best saved result. A notebook keeps it only as text, so we ask Result how that starts."""
    for status in (PASSED, FAILED):
        starts = tuple(repr(Result(name, status, "", language=code)) for code in languages())
        if any(line.startswith(starts) for line in saved):
            return status
    return NOT_ATTEMPTED
