"""Homework as `assign` writes it: a learner needs no lesson beside it."""

import ast
import builtins
import re
import sys
from functools import cache

import pytest
from nbclient import NotebookClient

from tests.notebooks.lessons import PATHS, read
from tests.notebooks.test_shape import names
from tokenlab.classroom import assignments
from tokenlab.classroom.assignments import homework, read_assignment
from tokenlab.classroom.notebooks import INVESTIGATE, has_tag
from tokenlab.cli import main
from tokenlab.exercises.catalog import by_lesson

SOLUTIONS = {key: path.parent / "solutions" / f"{path.stem}.py" for key, path in PATHS.items()}
EXERCISES = [(number, each.name) for number, group in by_lesson().items() for each in group]
WITH_INVESTIGATE = [number for number in by_lesson() if number not in ("00", "two_hours")]
ONLY_IN_THE_LESSON = (
    r"(?i)\b(sections?|milestones?) \d|\"Going further\"(?! in lesson)|the plot"
    r"|place to pause|\bSolutions?\.|\]\((?!https)"
)
OWN = """
from tokenlab.exercises import Exercise

def secret_reference(text):
    return len(text.encode())

EXERCISES = [Exercise(
    "size", "Return the text's UTF-8 bytes.",
    lambda rng: [("".join(rng.choices("a中", k=n)),) for n in range(30)],
    secret_reference, "Encode it.", {"That counts characters.": len},
)]
"""
read_once = cache(assignments.read_notebook)


@pytest.fixture(autouse=True)
def read_each_lesson_once(monkeypatch):
    """English homework only drops links from a lesson, so the tests can share it."""
    monkeypatch.setattr(assignments, "read_notebook", read_once)


def sources(cells, kind):
    return [cell.source for cell in cells if cell.cell_type == kind]


def code_in(prose):
    return "\n".join(re.findall(r"`+([^`]+)`+", prose))


def typed_solution(number, task):
    """A learner may import a common library, but expects one that the task names to be there."""
    tree = ast.parse(SOLUTIONS[number].read_text(encoding="utf-8"))
    for node in list(tree.body):
        if isinstance(node, ast.Import | ast.ImportFrom):
            library = getattr(node, "module", node.names[0].name)
            bound = node.names[0].asname or node.names[0].name
            common = library in (*sys.stdlib_module_names, "numpy", "regex")
            if not common or re.search(rf"\b{bound}\.\w", code_in(task)):
                tree.body.remove(node)
    return ast.unparse(tree)


@pytest.mark.parametrize(("number", "name"), EXERCISES)
def test_an_exercise_is_solved_in_a_homework_that_holds_nothing_else(number, name):
    cells, scope = homework(by_lesson(), [name], "hw", []).cells, {}
    prose = "\n".join(sources(cells[1:], "markdown"))
    assert len(cells[-2].source) > 150 and not re.search(ONLY_IN_THE_LESSON, prose)
    exec("\n".join(sources(cells, "code")), scope)
    assert scope["check"](scope[name]).status == "not attempted"
    exec(typed_solution(number, prose), scope)
    assert scope["check"](scope[name]).status == "passed"
    for example in re.findall(r"(?s)```python\n(.*?)```", prose):
        exec(re.sub(r"(?m)^.*# \w+Error$", "", example), scope)


@pytest.mark.parametrize("number", WITH_INVESTIGATE)
def test_an_investigate_brings_every_name_that_it_uses_or_suggests(number):
    cells = homework(by_lesson(), ["00"], "hw", [number]).cells[4:]
    (question,) = [cell for cell in cells if has_tag(cell, INVESTIGATE)]
    assert not re.search(ONLY_IN_THE_LESSON, question.source)
    known = {*dir(builtins), "display"}
    for source in sources(cells, "code"):
        defined, used = names(source)
        known |= defined
        assert not used - known
    suggested = re.findall(r"(?<![\w.])(\w+)[.(\[]", code_in(question.source))
    assert not set(suggested) - known
    assert not known & {name for _, name in EXERCISES}, "this would replace a learner's answer"


def test_the_total_names_the_open_question():
    assert "**6 points**" in homework(by_lesson(), ["longest_token:6"], "hw", []).cells[0].source
    prose = sources(homework(by_lesson(), ["longest_token:6"], "hw", ["01"]).cells, "markdown")
    assert "**6 points, and the open question**" in prose[0]
    assert any(text.endswith("(from lesson 01 · What is a token?).") for text in prose)


@pytest.mark.slow
@pytest.mark.thorough
@pytest.mark.parametrize("number", WITH_INVESTIGATE)
def test_an_investigate_runs_far_from_the_lessons(number, tmp_path):
    notebook = homework(by_lesson(), ["00"], "hw", [number])
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()


@pytest.mark.parametrize("wanted", [["utf8_length"], ["utf8_encode"], ["utf8_decode"], ["02"]])
def test_a_table_comes_once_with_the_exercises_that_need_it(wanted):
    cells = homework(by_lesson(), wanted, "hw", []).cells
    lesson = read(assignments.find_lesson("02")).cells
    table = next(c.source for c in lesson if has_tag(c, "for:utf8_encode") and "\n|" in c.source)
    last_row = re.findall(r"(?m)^\|.*", table)[-1]
    assert "\n".join(sources(cells, "markdown")).count(last_row) == 1


def test_a_lesson_is_read_once(monkeypatch):
    opened = []
    monkeypatch.setattr(assignments, "read_notebook", lambda p: opened.append(p) or read_once(p))
    cells = homework(by_lesson(), ["03"], "hw", ["3", "03"]).cells
    assert len(opened) == sum(has_tag(cell, INVESTIGATE) for cell in cells) == 1


def test_chinese_homework_has_the_same_cells(monkeypatch):
    monkeypatch.setattr(assignments, "read_notebook", read_once.__wrapped__)
    english, chinese = (
        homework(by_lesson(), list(by_lesson()), "hw", WITH_INVESTIGATE, code).cells[2:]
        for code in ("en", "zh")
    )
    for ours, theirs in zip(sources(english, "code"), sources(chinese, "code"), strict=True):
        assert re.sub(r"\A# .*", "", ours) == re.sub(r"\A# .*", "", theirs)  # a folded cell's title
    assert [cell.metadata for cell in chinese] == [cell.metadata for cell in english]
    assert not re.search(r"(?m)^\*\*\d+\. |^###|solutions/", "\n".join(c.source for c in chinese))


def test_an_instructors_exercise_has_its_hints_and_not_its_reference(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.py").write_text(OWN, encoding="utf-8")
    assert main(["assign", "size", "--exercises", "own.py", "--out", "hw"]) == 0
    code, scope = "\n".join(sources(read(tmp_path / "hw.ipynb").cells, "code")), {}
    assert "secret_reference" not in code and "encode()" not in code
    exec(code, scope)
    assert scope["size_examples"].check(len).remark == "That counts characters."
    assert scope["size_examples"].check(lambda text: len(text.encode())).status == "passed"


@pytest.mark.parametrize(
    ("wanted", "points"),
    [
        ("encode_by_rank:1.5", {"encode_by_rank": 1.5}),
        ("encode_by_rank:1 0", {"encode_by_rank": 1, "longest_token": 1}),
        ("encode_by_rank:1,0:5", {"encode_by_rank": 1, "longest_token": 5}),
        ("sign_test:2,longest_token:3, 00", {"sign_test": 2, "longest_token": 3}),
    ],
)
def test_points(tmp_path, wanted, points):
    assert main(["assign", *wanted.split(), "--out", str(tmp_path / "hw.ipynb")]) == 0
    assert read_assignment(tmp_path / "hw.ipynb").points == points


@pytest.mark.parametrize(
    ("wanted", "cause"),
    [
        ("encode_by_rank:1,5", "Write 1.5 for points"),
        ("03:0,25,sign_test", "Write 0.25 for points"),
        ("longest_tokn", "Did you mean longest_token?"),
        ("03:two", "number above 0"),
        (":2", "No exercise or lesson"),
        (",", "Name an exercise"),
        ("03 --investigate 00", "no Investigate"),
        ("03 --investigate 99", "no lesson '99'"),
    ],
)
def test_a_wrong_command_gets_one_line_and_writes_nothing(tmp_path, capsys, wanted, cause):
    assert main(["assign", *wanted.split(), "--out", str(tmp_path / "hw.ipynb")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line and not list(tmp_path.iterdir())


def test_an_earlier_file_is_kept(tmp_path, capsys):
    (out := tmp_path / "hw.ipynb").write_bytes(b"mine")
    assert main(["assign", "03", "--out", str(out)]) == 1
    assert "exists already" in capsys.readouterr().err and out.read_bytes() == b"mine"
