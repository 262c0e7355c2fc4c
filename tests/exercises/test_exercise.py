import contextlib
from collections import Counter
from unittest.mock import ANY

import numpy as np
import pytest

import tokenlab as tl
from tokenlab.exercises import Exercise, check
from tokenlab.exercises.comparing import same_answer

LAST = Exercise(
    name="last",
    task="Return the last item.",
    cases=lambda rng: [(rng.sample(range(9), size),) for size in (5, 1, 2, 3)],
    expected=lambda items: items[-1],
    hint="Count from the end.",
    mistakes={"That is the first.": lambda items: items[0]},
)


def test_a_failure_shows_the_smallest_input_and_the_hint_for_that_mistake():
    result = LAST.check(lambda items: next(iter(items)))
    first, second = eval(result.call.removeprefix("last"))
    assert (result.status, result.remark) == ("failed", "That is the first.")
    assert (result.got, result.expected) == (str(first), str(second))


def test_an_exception_is_a_result_and_not_a_traceback():
    result = LAST.check(lambda items: items[9])
    assert result.got.startswith("IndexError") and "items[9]" in result.got
    assert result.remark == "Count from the end."


def test_printing_in_place_of_returning_is_pointed_out(capsys):
    assert "return" in LAST.check(print).remark
    assert capsys.readouterr().out == ""


def test_what_the_function_printed_is_shown_or_mentioned():
    failed = LAST.check(lambda items: print("<b>", len(items)))
    assert "it printed:\n<b> 1" in repr(failed) and "&lt;b&gt; 1" in failed._repr_html_()
    assert "prints" in LAST.check(lambda items: print(items) or items[-1]).remark
    assert "prints" not in LAST.check(lambda items: items[-1]).remark


def spin():
    while True:
        with contextlib.suppress(Exception):
            pass


def count_for_ever(items):
    while items:
        yield 1


@pytest.mark.parametrize("endless", [lambda items: spin(), count_for_ever])
def test_an_endless_loop_is_stopped_and_named(endless):
    result = LAST.check(endless, limit=0.05)
    assert result.got.startswith("no answer after 0.05 seconds, at: ") and "loop" in result.remark


@pytest.mark.parametrize("loop", ["while True: pass", "while 1: continue", "while items: pass"])
def test_a_loop_on_one_line_is_stopped_also_in_an_imported_helper(loop):
    exec(f"def wait(items):\n    {loop}", helpers := {})
    for answer in (helpers["wait"], lambda items: helpers["wait"](items)):
        assert LAST.check(answer, limit=0.05).got.startswith("no answer after 0.05 seconds")


def test_a_number_too_long_to_show_is_just_wrong():
    assert LAST.check(lambda items: 10**5000).status == "failed"


def test_a_known_mistake_that_loops_on_a_larger_input_gets_its_hint():
    result = LAST.check(lambda items: spin() if len(items) > 2 else items[0], limit=1)
    assert result.remark == "That is the first."


def test_changing_the_argument_does_not_change_the_answer():
    assert LAST.check(list.pop).status == "passed"


def test_numpys_numbers_are_shown_as_numbers():
    assert LAST.check(lambda items: [np.int64(-1), np.float32(0.5)]).got == "[-1, 0.5]"


def test_a_wrong_answer_stays_text():
    assert "<script>" not in LAST.check(lambda items: "<script>")._repr_html_()


@pytest.mark.parametrize(
    ("got", "expected", "same"),
    [
        ((1, 2), [1, 2], True),
        (np.array([[0.1 + 0.2]]), [[0.3]], True),
        (Counter("aa"), {"a": 2}, True),
        ([1], [1, 2], False),
        ("a", b"a", False),
        ("ab", ["a", "b"], False),
        (1_000_001, 1_000_000, False),
        (ANY, "anything", False),
    ],
)
def test_what_counts_as_the_same(got, expected, same):
    assert same_answer(got, expected) is same


@pytest.mark.parametrize(("answer", "cause"), [(len, "No exercise is called 'len'"), (3, "itself")])
def test_check_explains_its_misuse(answer, cause):
    with pytest.raises(tl.TokenlabError, match=cause):
        check(answer)


def test_a_misspelt_name_gets_its_own_hint_and_not_the_exercises():
    result = LAST.check(lambda items: itemz[-1])  # noqa: F821
    assert result.remark.startswith("Python does not know the name `itemz`.")
