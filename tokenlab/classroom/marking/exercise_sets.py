"""Which exercises there are, ours and an instructor's, and which of them to mark."""

import runpy
import sys
import traceback
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

import cloudpickle

from tokenlab.classroom.imports import imported_modules
from tokenlab.classroom.marking.plain import Unsent, packed, unpacked
from tokenlab.errors import TokenlabError
from tokenlab.exercises.attempts import attempt
from tokenlab.exercises.catalog import by_lesson
from tokenlab.exercises.exercise import AnswerKey, Exercise
from tokenlab.exercises.result import brief


def exercise_sets(files: Sequence[Path]) -> dict[str, list[Exercise]]:
    """The course's exercises by lesson number, and an instructor's by the name of their file."""
    sets = dict(by_lesson())
    for file in files:
        if file.name in sets:
            raise TokenlabError(f"Two exercise files are called {file.name}. Rename one.")
        try:
            _Beside.offer(modules_beside(file))
            sets[file.name] = list(runpy.run_path(str(file))["EXERCISES"])
        except (Exception, SystemExit) as error:
            raise TokenlabError(
                f"{file} must run and define a list EXERCISES, but gave {_located(error, file)}."
            ) from None
        if not all(isinstance(exercise, Exercise) for exercise in sets[file.name]):
            raise TokenlabError(f"EXERCISES in {file} must hold only Exercise objects.")
    names = [exercise.name for exercises in sets.values() for exercise in exercises]
    if twice := [name for name in names if names.count(name) > 1]:
        raise TokenlabError(f"Two exercises are called {twice[0]}. Rename yours.")
    return sets


def modules_beside(file: Path) -> dict[str, Path]:
    """The modules and packages in the file's folder that it imports, also through each other."""
    found: dict[str, Path] = {}
    folder, waiting = file.resolve().parent, [file.resolve()]
    elsewhere = [entry for entry in sys.path if Path(entry).resolve() != folder]
    while waiting:
        path = waiting.pop()
        modules = imported_modules(path.read_bytes(), path.relative_to(folder).parent.parts)
        for name in {parts[0] for parts in modules} - found.keys() - sys.stdlib_module_names:
            if name == "tokenlab" or PathFinder.find_spec(name, elsewhere):
                continue  # an installed package comes first
            if (folder / name / "__init__.py").is_file():
                found[name] = folder / name
                waiting += found[name].rglob("*.py")
            elif (folder / f"{name}.py").is_file():
                found[name] = folder / f"{name}.py"
                waiting.append(found[name])
    return found


class _Beside:
    """Finds only the modules that an instructor's file names.

    Its whole folder must not be on `sys.path`: submissions may lie there, and a library that
    looks for an optional `pandas` would run a learner's pandas.py, with no isolation.
    """

    modules: dict[str, Path] = {}

    @classmethod
    def offer(cls, modules: dict[str, Path]) -> None:
        for name in modules.keys() & cls.modules.keys():
            if Path(getattr(sys.modules.get(name), "__file__", "")).is_relative_to(
                cls.modules[name]
            ):
                del sys.modules[name]  # it is another file's module of the same name
        cls.modules |= modules
        if cls not in sys.meta_path:
            sys.meta_path.append(cls)

    @classmethod
    def find_spec(cls, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in cls.modules:
            return None
        return PathFinder.find_spec(name, [str(cls.modules[name].parent)])


def answer_keys(
    names: Sequence[str], files: Sequence[Path], seed: int, limit: float
) -> dict[str, AnswerKey]:
    """All is worked out before marking, so that a mistake in an exercise fails no learner."""
    keys, paths = {}, {file.name: file for file in files}
    for home, exercises in exercise_sets(files).items():
        for exercise in (each for each in exercises if each.name in names):
            try:
                keys[exercise.name] = AnswerKey(exercise, seed, limit)
                fault = _fault(keys[exercise.name])
            except (Exception, SystemExit) as error:
                fault = f"it raised {_located(error, paths.get(home))}"
            if fault:
                place = paths.get(home, f"lesson {home}")
                raise TokenlabError(
                    f"The exercise {exercise.name} in {place} has a mistake, with --seed {seed}: "
                    f"{fault}. Nothing was marked."
                )
    return keys


def _fault(key: AnswerKey) -> str:
    """Would the reference itself pass, if a learner handed it in?"""
    exercise = key.exercise
    if not key.cases:
        return "it has no cases, so every answer would pass"
    if not all(
        isinstance(each, str) for each in [exercise.task, exercise.hint, *key.wrong_answers]
    ):
        return "its task and its hints must be text"
    for name in _Beside.modules.keys() & sys.modules.keys():
        cloudpickle.register_pickle_by_value(sys.modules[name])  # a learner cannot import it
    for case, answer in zip(key.cases, key.answers):
        if not isinstance(case, tuple | list):
            return f"each case must be a tuple of arguments, such as ({brief(case)},)"
        cloudpickle.dumps(case)
        again = unpacked(packed(attempt(exercise.expected, case).answer))
        if isinstance(again, Unsent):
            return f"{again} is not made of numbers, text, bytes, lists, sets, dicts and arrays"
        if not exercise.agree(again, answer):
            return (
                f"for {brief(case)}, `expected` gave {brief(answer)} and then {brief(again)}, "
                "and `same` does not accept that"
            )
    return ""


def _located(error: BaseException, file: Path | None) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == str(file)]
    place = f" at line {lines[-1]}" if lines else ""
    return f"{type(error).__name__}{place}: {error}"
