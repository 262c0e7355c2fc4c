"""Homework: one short notebook with chosen exercises. Its metadata holds their points.

In a lesson, an exercise's task is the text cell before its stub. If the task needs another cell,
such as a table, that cell has the tag `for:NAME` or `for:investigate`, and comes along.
"""

import ast
import inspect
import math
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell

from tokenlab.classroom.editions import choosing, translate_prose
from tokenlab.classroom.notebooks import (
    INVESTIGATE,
    drop_solution_links,
    find_lesson,
    has_tag,
    new_notebook,
    plain_markdown,
    read_notebook,
)
from tokenlab.errors import TokenlabError, seeded
from tokenlab.exercises.attempts import outcome
from tokenlab.exercises.catalog import by_lesson
from tokenlab.exercises.exercise import Exercise
from tokenlab.sources.translations import ENGLISH, sayings

Say = Callable[[str], str]
MOST_EXAMPLES = 20
HOW_TO = """\
Run the set-up cell first. In each exercise, replace the `raise` line with your code, and run the \
cell. The check shows an input that your function gets wrong, and a hint. Marking uses new inputs.

Write the code yourself: do not call tokenlab's own solution. Keep the functions' names. When \
you have finished, save this notebook and hand it in. In a browser tab, use *File → Download*."""
STUCK = """\
A check stops a loop after 10 seconds, but not inside one long call, such as a regular expression. \
If a cell still shows `[*]` after a minute, choose *Kernel → Restart Kernel*. Your code stays."""
ANSWER = "*Double-click here, and write your answer in place of this line.*"

OPEN_QUESTION = """\
## An open question

Your instructor reads this answer. First run the set-up cell below (from lesson {lesson})."""
ONE_ANSWER = "The check below knows one right answer for each input. Marking may accept more."


class Assignment(NamedTuple):
    title: str
    points: dict[str, float]
    cells: list[str]  # as they were handed out
    investigates: bool = False


def read_assignment(path: Path) -> Assignment:
    notebook = read_notebook(path)
    match notebook.metadata.get("tokenlab"):
        case {"assignment": {"format": 1, "title": str(title), "points": dict(points)}} if points:
            worth = {name: _points(str(given), name) for name, given in points.items()}
            investigates = any(has_tag(cell, INVESTIGATE) for cell in notebook.cells)
            return Assignment(title, worth, [cell.source for cell in notebook.cells], investigates)
    raise TokenlabError(f"{path} has no points. Name the notebook that `tokenlab assign` wrote.")


def homework(
    sets: Mapping[str, list[Exercise]],
    wanted: Sequence[str],
    title: str,
    investigate: Sequence[str],
    language: str = ENGLISH,
) -> NotebookNode:
    """`wanted` holds exercises, lessons or files of `sets`, each perhaps with `:points`."""
    homes = {each.name: (key, each) for key, group in sets.items() for each in group}
    points, say = _chosen(sets, wanted), sayings(language)
    asked = list(dict.fromkeys(number.zfill(2) for number in investigate))
    needed = ({homes[name][0] for name in points} & by_lesson().keys()) | set(asked)
    lessons = {number: _Lesson(number, language) for number in needed}

    imports = {"from tokenlab.exercises import check"}
    cells: list[NotebookNode] = []
    for number, (name, worth) in enumerate(points.items(), start=1):
        key, exercise = homes[name]
        heading = f"## {number}. `{name}` ({_in_words(worth, say)})\n\n"
        if key in lessons:
            cells += lessons[key].exercise(heading, name, say)
            imports |= lessons[key].imports_for(name)
        else:
            cells += _from_instructor(heading, exercise, say)
    for key in asked:
        cells += lessons[key].investigation(say)

    total = _in_words(sum(points.values()), say)
    if asked:
        total = say("{points}, and the open question").format(points=total)
    paragraphs = [f"# {plain_markdown(title)}", f"**{total}**", say(HOW_TO), say(STUCK)]
    top = new_markdown_cell("\n\n".join(paragraphs))
    in_order = sorted(imports, key=lambda line: (line.startswith("from "), line))
    set_up = new_code_cell(choosing(language) + "\n".join(in_order))
    about = {"assignment": {"format": 1, "title": title, "points": points}}
    return new_notebook([top, set_up, *cells], tokenlab=about)


def exercises_called(word: str, sets: Mapping[str, list[Exercise]]) -> list[str]:
    """The names that a word stands for: one exercise, or all of a lesson or of a file."""
    groups = {key: [each.name for each in group] for key, group in sets.items()}
    groups |= {name: [name] for names in groups.values() for name in names}
    if names := groups.get(word) or groups.get(f"0{word}"):
        return names
    nearest = get_close_matches(word, groups, n=1)
    advice = f"Did you mean {nearest[0]}?" if nearest else "See `tokenlab check --list`."
    raise TokenlabError(f"No exercise or lesson is called {word!r}. {advice}")


def _chosen(sets: Mapping[str, list[Exercise]], wanted: Sequence[str]) -> dict[str, float]:
    """Each exercise that is wanted, with its points."""
    for words in wanted:
        if found := re.search(r":(\d+),(\d+)(,|$)", words):
            raise TokenlabError(
                f"In {words!r}, the comma could belong to the points, or come before a lesson. "
                f"Write {found[1]}.{found[2]} for points, or a space before a lesson."
            )
    points: dict[str, float] = {}
    for word in filter(None, ",".join(wanted).split(",")):
        name, colon, given = word.partition(":")
        # So `04 best_score_within:3` gives one of the lesson's exercises more points.
        for each in exercises_called(name, sets):
            points[each] = _points(given, word) if colon else points.get(each, 1)
    if not points:
        raise TokenlabError("Name an exercise or a lesson. See `tokenlab check --list`.")
    return points


def _points(given: str, where: str) -> float:
    if not re.fullmatch(r"\d{1,6}(\.\d+)?", given) or not float(given):
        raise TokenlabError(f"The points in {where!r} must be a number above 0, such as 2 or 0.5.")
    return int(given) if given.isdigit() else float(given)


def _in_words(points: float, say: Say) -> str:
    return say("1 point") if points == 1 else say("{number} points").format(number=f"{points:g}")


class _Lesson:
    """A lesson in the homework's language, which hands out copies of its cells."""

    def __init__(self, number: str, language: str) -> None:
        path = find_lesson(number)
        notebook = read_notebook(path)
        translate_prose(notebook, path.stem, language)
        drop_solution_links(notebook)
        self.cells = notebook.cells
        self.title = self.cells[0].source.partition("\n")[0].removeprefix("# ")
        self.set_up = next(cell for cell in self.cells if cell.cell_type == "code")
        self.handed_out: set[int] = set()

    def exercise(self, heading: str, name: str, say: Say) -> Iterator[NotebookNode]:
        origin = say("From lesson {lesson}").format(lesson=self.title)
        if background := list(self._background(name)):
            yield new_markdown_cell(f"## {origin}")
            yield from background
        task, stub = self._task_and_stub(name)
        yield new_markdown_cell(f"{heading}{task}\n\n*{origin}*")
        yield new_code_cell(stub)

    def imports_for(self, name: str) -> set[str]:
        """What the exercise's code names, of the lesson's imports and Python's own modules."""
        task, stub = self._task_and_stub(name)
        code = "\n".join([stub, *re.findall(r"`+([^`]+)`+", task)])
        modules = sys.stdlib_module_names.intersection(re.findall(r"(?<![\w.])(\w+)\.\w", code))
        lines = {f"import {module}" for module in modules}
        names = set(re.findall(r'(?<![\w."])\w+', code))
        for statement in ast.parse(self.set_up.source).body:
            if isinstance(statement, ast.Import | ast.ImportFrom):
                statement.names = [n for n in statement.names if (n.asname or n.name) in names]
                if statement.names:
                    lines.add(ast.unparse(statement))
        return lines

    def investigation(self, say: Say) -> Iterator[NotebookNode]:
        at = next((at for at, cell in enumerate(self.cells) if has_tag(cell, INVESTIGATE)), None)
        if at is None:
            raise TokenlabError(f"Lesson {self.title} has no Investigate. Choose another.")
        yield new_markdown_cell(say(OPEN_QUESTION).format(lesson=self.title))
        yield _without_outputs(self.set_up)
        yield from self._background(INVESTIGATE)
        question = _without_links(self.cells[at].source)
        yield new_markdown_cell(question, metadata={"tags": [INVESTIGATE]})
        for cell in takewhile(lambda cell: cell.cell_type == "code", self.cells[at + 1 :]):
            yield _without_outputs(cell)
        yield new_markdown_cell(say(ANSWER))

    def _task_and_stub(self, name: str) -> tuple[str, str]:
        at = next(
            at
            for at, cell in enumerate(self.cells)
            if cell.cell_type == "code" and f"def {name}(" in cell.source
        )
        task = _without_heading(self.cells[at - 1].source)
        # Homework has its own numbers. What comes before the first is about the lesson's page.
        task = re.sub(r"(?ms)\A.*?^\*\*\d+\. ", "**", task)
        return _without_links(task), self.cells[at].source

    def _background(self, name: str) -> Iterator[NotebookNode]:
        """The cells that the task needs, unless an earlier task has brought them."""
        for at, cell in enumerate(self.cells):
            if has_tag(cell, f"for:{name}") and at not in self.handed_out:
                self.handed_out.add(at)
                if cell.cell_type == "code":
                    yield _without_outputs(cell)
                else:
                    yield new_markdown_cell(_without_links(_without_heading(cell.source)))


def _without_outputs(cell: NotebookNode) -> NotebookNode:
    """A copy of a code cell, which is folded if it is folded in the lesson."""
    folded = {"jupyter": {"source_hidden": True}} if has_tag(cell, "hide-input") else {}
    return new_code_cell(cell.source, metadata=folded)


def _without_heading(text: str) -> str:
    return re.sub(r"\A#.*\n+", "", text)


def _without_links(text: str) -> str:
    """Homework is one file, so a link to another notebook would lead nowhere."""
    return re.sub(r"\[([^][]*)\]\((?:[\w/]+\.(?:ipynb|py)|#)[^)]*\)", r"\1", text)


def _from_instructor(heading: str, exercise: Exercise, say: Say) -> list[NotebookNode]:
    """Examples, with the right answers and each mistake's. None of the instructor's code."""
    name = exercise.name
    cases = sorted(exercise.cases(seeded(0)), key=lambda c: len(repr(c)))
    cases = cases[:: math.ceil(len(cases) / MOST_EXAMPLES) or 1]
    answers = [outcome(exercise.expected, case) for case in cases]
    errors = [answer for answer in answers if isinstance(answer, BaseException)]
    if errors or not cases:
        raise TokenlabError(f"{name} must have cases, and `expected` must answer each: {errors!r}.")
    mistakes = {}
    for hint, wrong in exercise.mistakes.items():
        results = (outcome(wrong, case) for case in cases)
        mistakes[hint] = [... if isinstance(got, BaseException) else got for got in results]
    parts = [name, exercise.task, exercise.hint, cases, answers, mistakes]
    data = "".join(f"    {_literal(part, name)},\n" for part in parts)
    numpy = "import numpy as np\n" if "np.array(" in data else ""
    examples = new_code_cell(
        f"# Run this cell: it holds the examples for {name}.\n"
        f"{numpy}from tokenlab.exercises import from_examples\n\n"
        f"{name}_examples = from_examples(\n{data})",
        metadata={"jupyter": {"source_hidden": True}},
    )
    call = f"{name}({', '.join(_literal(value, name) for value in cases[len(cases) // 3])})"
    example = f"```python\n{call}\n# gives {_literal(answers[len(cases) // 3], name)}\n```"
    text = f"{heading}{exercise.task}\n\n{example}"
    if exercise.same is not Exercise.same:
        warnings.warn(f"{name}'s `same` is used in marking, but not in the notebook.", stacklevel=1)
        text += f"\n\n{say(ONE_ANSWER)}"
    try:
        parameters = ", ".join(inspect.signature(exercise.expected).parameters)
    except ValueError:  # a built-in, such as max
        parameters = ", ".join(f"value_{n}" for n in range(1, len(cases[0]) + 1))
    stub = f"def {name}({parameters}):\n    raise NotImplementedError\n\n\n"
    return [
        new_markdown_cell(text),
        examples,
        new_code_cell(f"{stub}{name}_examples.check({name})"),
    ]


def _literal(value: Any, exercise: str) -> str:
    """Python code that makes the value."""
    if isinstance(value, np.ndarray):
        items = _literal(value.ravel().tolist(), exercise)
        return f"np.array({items}, {value.dtype.str!r}).reshape({value.shape})"
    if isinstance(value, np.generic):
        return _literal(value.item(), exercise)
    if isinstance(value, dict):
        pairs = (f"{_literal(k, exercise)}: {_literal(v, exercise)}" for k, v in value.items())
        return f"{{{', '.join(pairs)}}}"
    if type(value) in (list, tuple, set, frozenset):
        items = ", ".join(_literal(item, exercise) for item in value)
        if isinstance(value, tuple):
            return f"({items},)" if len(value) == 1 else f"({items})"
        return f"[{items}]" if isinstance(value, list) else f"{type(value).__name__}([{items}])"
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    if value is None or value is ... or type(value) in (bool, int, float, str, bytes):
        return repr(value)
    raise TokenlabError(
        f"{exercise} has a {type(value).__name__} in its cases or answers, which a notebook cannot "
        "hold as an example. Use numbers, text, bytes, lists, tuples, sets, dicts and arrays."
    )
