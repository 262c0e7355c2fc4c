"""An exercise is one declaration. Checking it tries the learner's function on many inputs."""

import copy
import random
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from tokenlab.errors import seeded
from tokenlab.exercises.attempts import Attempt, Function, Raised, TooSlow, as_answer, attempt
from tokenlab.exercises.comparing import same_answer
from tokenlab.exercises.result import FAILED, NOT_ATTEMPTED, PASSED, Result, brief
from tokenlab.sources import translations

# Calls the learner's function, wherever it is, on a case and for at most so many seconds.
Caller = Callable[[tuple, float | None], Attempt]
ENDLESS = "Look for a loop that never ends, or a method that tries far too many possibilities."
HIDDEN = "The check does not show what your function prints. To see that, call it yourself."
NO_RETURN = "Your function returned None. Does it end with `return`?"
UNKNOWN_NAME = "Python does not know the name `{name}`. Check its spelling, or define it first."


@dataclass(frozen=True)
class Exercise:
    name: str  # of the function that the learner writes
    task: str  # one sentence
    cases: Callable[[random.Random], Iterable[tuple[Any, ...]]]  # arguments, some of them random
    expected: Function  # gives the right answer for any case
    hint: str
    mistakes: Mapping[str, Function] = field(default_factory=dict)  # a hint, and who earns it
    same: Callable[[Any, Any], bool] = same_answer  # (got, expected)

    def check(self, function: Function, seed: int = 0, limit: float | None = 10) -> Result:
        """Try the function on every case, and report the smallest that it gets wrong.

        `limit` is the number of seconds after which one call is stopped.
        """
        key = AnswerKey(self, seed, limit)
        result, _ = key.judge(partial(attempt, function), translations.checker_language)
        return result

    def agree(self, got: Any, other: Any) -> bool:
        got, other = as_answer(got), as_answer(other)
        if isinstance(got, Raised) and isinstance(other, Raised):
            return got.kinds[0] == other.kinds[0]
        if isinstance(got, Raised) or isinstance(other, Raised):
            return False
        try:
            return bool(self.same(got, other))
        except Exception:
            return False  # an answer of the wrong shape is just a wrong answer


class AnswerKey:
    """One draw of an exercise's cases, with their answers. `check` and the marker judge by it."""

    def __init__(self, exercise: Exercise, seed: int, limit: float | None) -> None:
        self.exercise, self.limit = exercise, limit
        self.short_limit = limit / 10 if limit else None  # for calls that only choose a hint
        self.cases = sorted(exercise.cases(seeded(seed)), key=lambda case: len(repr(case)))
        self.answers = [as_answer(exercise.expected(*copy.deepcopy(case))) for case in self.cases]

    @cached_property
    def wrong_answers(self) -> dict[str, list]:
        """What each known mistake gives for each case, under its hint."""
        return {
            hint: list(self._answers_of(partial(attempt, mistake)))
            for hint, mistake in self.exercise.mistakes.items()
        }

    def judge(self, call: Caller, language: str) -> tuple[Result, Any]:
        """The result and, unless it is a pass, the answer that decided it."""
        name, say = self.exercise.name, translations.sayings(language)
        has_printed = False
        for at, (case, expected) in enumerate(zip(self.cases, self.answers)):
            got, printed = call(case, self.limit)
            if isinstance(got, Raised) and got.is_a(NotImplementedError):
                return Result(name, NOT_ATTEMPTED, say(self.exercise.task), language=language), got
            if not self.exercise.agree(got, expected):
                hint = self._hint(call, at, got, say)
                shown = f"{name}({', '.join(map(brief, case))})", brief(expected), brief(got)
                return Result(name, FAILED, hint, *shown, printed, language), got
            if printed:
                has_printed = True
        remark = say("All {number} cases are right.").format(number=len(self.cases))
        if has_printed:
            remark += f" {say(HIDDEN)}"
        return Result(name, PASSED, remark, language=language), None

    def _hint(self, call: Caller, at: int, got: Any, say: Callable[[str], str]) -> str:
        """The hint of the known mistake that is most like this function, and fails as it does."""
        if _is_too_slow(got):
            return say(ENDLESS)
        if isinstance(got, Raised) and got.missing:
            return say(UNKNOWN_NAME).format(name=got.missing)
        agree, wrong = self.exercise.agree, self.wrong_answers
        alike = [hint for hint in wrong if at < len(wrong[hint]) and agree(got, wrong[hint][at])]
        if len(alike) > 1:
            theirs = list(self._answers_of(call))
            alike.sort(key=lambda hint: sum(map(agree, theirs, wrong[hint])), reverse=True)
        if alike:
            return say(alike[0])
        if got is None:
            return f"{say(NO_RETURN)} {say(self.exercise.hint)}"
        return say(self.exercise.hint)

    def _answers_of(self, call: Caller) -> Iterator[Any]:
        """For each case, up to the first that takes too long."""
        for case in self.cases:
            answer = call(case, self.short_limit).answer
            if _is_too_slow(answer):
                return
            yield answer


def _is_too_slow(answer: Any) -> bool:
    return isinstance(answer, Raised) and answer.is_a(TooSlow)


def from_examples(
    name: str, task: str, hint: str, cases: list[tuple], answers: list, mistakes: Mapping[str, list]
) -> Exercise:
    """An exercise that knows only these cases, for homework that must not hold the reference."""

    def giving(results: list) -> Function:
        return lambda *case: next(r for c, r in zip(cases, results) if same_answer(c, case))

    wrong = {hint: giving(results) for hint, results in mistakes.items()}
    return Exercise(name, task, lambda _: cases, giving(answers), hint, wrong)
