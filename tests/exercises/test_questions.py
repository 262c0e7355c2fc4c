"""The questions are well made, and every answer that can be computed is right.

A question is an entry in notebooks/questions/NN.toml: `ask`, perhaps `code`, the `right` choice and
three `wrong` ones, each with its reason. With `computed`, a test here runs the code.
"""

import tomllib

import numpy as np
import pytest

import tokenlab as tl
from tests.notebooks.lessons import missing
from tokenlab.exercises import questions
from tokenlab.exercises.multiple_choice import lessons_with_questions, read_questions
from tokenlab.sources import QUESTIONS

ENTRIES = {
    f"{path.stem}-{number}": entry
    for path in sorted(QUESTIONS.glob("*.toml"))
    for number, entry in enumerate(tomllib.loads(path.read_text("utf-8"))["question"], start=1)
}
COMPUTED = [name for name, entry in ENTRIES.items() if entry.get("computed")]


@pytest.mark.parametrize("name", ENTRIES)
def test_has_four_different_choices_each_with_a_reason(name):
    entry = ENTRIES[name]
    assert entry.keys() <= {"ask", "code", "right", "wrong", "computed", "needs"}
    choices = dict([entry["right"], *entry["wrong"]])
    assert len(choices) == 4 and all(len(why.split()) >= 4 for why in choices.values())
    assert entry.get("computed") or "print(" not in entry.get("code", "")


@pytest.mark.parametrize("name", COMPUTED)
def test_the_right_choice_is_what_the_code_prints(name, capsys):
    entry = ENTRIES[name]
    if absent := missing(entry.get("needs", [])):
        pytest.skip(f"needs {', '.join(absent)}")
    names = {"tl": tl, "np": np}
    exec(entry.get("code", ""), names)
    if entry["computed"] is not True:
        capsys.readouterr()
        exec(entry["computed"], names)
    assert capsys.readouterr().out.strip() == entry["right"][0].replace("`", "")


@pytest.mark.parametrize("lesson", lessons_with_questions())
def test_a_click_needs_no_script_and_no_input(lesson):
    page, count = str(questions(lesson)), len(read_questions(lesson))
    assert 5 <= count <= 8
    assert page.count("<details") == 4 * count and page.count("✓ Right.") == count
    assert "<script" not in page and "<input" not in page


def test_an_unknown_lesson_is_named():
    with pytest.raises(tl.TokenlabError, match="no questions for a lesson '99'"):
        questions("99")
