"""Mark learners' notebooks. Their code runs in a process of its own, and we judge it from here."""

import errno
import filecmp
import json
import re
import shutil
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from tokenlab.classroom.marking.exercise_sets import answer_keys, modules_beside
from tokenlab.classroom.marking.isolation import Launcher, no_isolation
from tokenlab.classroom.marking.kernel import ROOM, Crashed, Kernel, Lost, NotStarted
from tokenlab.classroom.marking.plain import Unsent, packed
from tokenlab.classroom.marking.statements import Statement, last_definition, statements_of
from tokenlab.classroom.marking.submissions import Submission, defining, readable_code
from tokenlab.errors import Unavailable
from tokenlab.exercises.attempts import Raised, TooSlow
from tokenlab.exercises.comparing import same_answer
from tokenlab.exercises.exercise import AnswerKey
from tokenlab.exercises.result import FAILED, NOT_ATTEMPTED, PASSED, Result

LARGEST_COPIED = 50_000_000  # bytes of one file that a notebook finds beside it
# On the learner's machine, the same code may have found its file, package, model or input.
_PERHAPS_ONLY_HERE = (OSError, ImportError, Unavailable, EOFError, MemoryError)


class Mark(NamedTuple):
    result: Result  # as the learner would see it in the notebook
    reason: str = ""  # for the sheet
    held: str = ""  # why this mark may be wrong, so that the instructor must decide it

    @property
    def status(self) -> str:
        return self.result.status


def _without_result(name: str, status: str, reason: str, held: str = "") -> Mark:
    return Mark(Result(name, status, f"The reason: {reason.rstrip('.')}."), reason, held=held)


def _merit(mark: Mark) -> tuple[bool, bool, bool]:
    """Only a sure pass settles a doubt: a mark that is held back may turn out to be one."""
    is_sure_pass = mark.status == PASSED and not mark.held
    return is_sure_pass, bool(mark.held), mark.status != NOT_ATTEMPTED


@dataclass
class Marker:
    names: Sequence[str]
    files: Sequence[Path]  # an instructor's own exercises
    seed: int
    limit: float  # seconds for one statement, or for one call of an answer
    sandbox: bool = True
    private: Sequence[Path] = ()  # more that learners' code may not read, wherever it lies
    cancelled: threading.Event = field(default_factory=threading.Event)

    def __post_init__(self) -> None:
        self._keys = answer_keys(self.names, self.files, self.seed, self.limit)
        beside = [path for file in self.files for path in modules_beside(file).values()]
        self._references = [*self.files, *beside]
        self._launcher = Launcher(self.sandbox, [*self._references, *self.private])
        if self.sandbox:
            self._try_isolation()

    def _try_isolation(self) -> None:
        with _scratch_folder() as outside, _scratch_folder() as folder:
            file = outside / "private"
            file.touch()
            try:
                with closing(Kernel(self._launcher, folder, folder, 60, self.cancelled)) as kernel:
                    errors = [kernel.run(f"open({str(file)!r}, {mode!r})") for mode in "ra"]
            except (NotStarted, Lost, OSError) as error:
                raise no_isolation(str(error)) from None
        if not all(error and error.is_a(PermissionError) for error in errors):
            raise no_isolation("in a trial, it could open a file outside its folder")

    def mark_learner(self, learner: Submission) -> dict[str, Mark]:
        """Each exercise's best mark in any of the notebooks."""
        found: dict[str, list[Mark]] = {name: [] for name in self.names}
        for file in dict.fromkeys([*learner.work, *learner.scripts]):
            if self._is_a_reference(learner.files[file]):
                continue
            code = readable_code(learner.files[file])
            names = [name for name in self.names if defining(code, name)]
            if file not in learner.work:  # it may hold what the notebooks left out
                names = [n for n in names if all(m.status == NOT_ATTEMPTED for m in found[n])]
            for name, mark in self._mark_notebook(learner, file, code, names).items():
                found[name].append(mark)
        missing = " ".join(learner.problems) or "no notebook defines it"
        return {
            name: max(marks, key=_merit, default=_without_result(name, NOT_ATTEMPTED, missing))
            for name, marks in found.items()
        }

    def _mark_notebook(
        self, learner: Submission, notebook: str, code: list[str], names: list[str]
    ) -> dict[str, Mark]:
        if not names:
            return {}
        with _scratch_folder() as folder:
            start = (folder / "work" / notebook).parent
            start.mkdir(parents=True)
            self._copy_files(learner, folder / "work")
            kernel = Kernel(self._launcher, folder, start, self.limit, self.cancelled)
            with closing(kernel):
                keys = {name: self._keys[name] for name in names}
                references = [file.name for file in self.files]
                marks, untried = _Run(kernel, statements_of(code), keys, references).marks()
        return marks | self._mark_notebook(learner, notebook, code, untried)

    def _copy_files(self, learner: Submission, folder: Path) -> None:
        """The code runs among copies. A link is left out, since it could lead to any file."""
        for name, file in learner.files.items():
            try:
                is_wanted = not file.is_symlink() and file.stat().st_size <= LARGEST_COPIED
                if is_wanted and not self._is_a_reference(file):
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(file, folder / name)
            except OSError as error:  # an answer that misses the file is held back
                if error.errno in (errno.ENOSPC, errno.EDQUOT):
                    raise

    def _is_a_reference(self, file: Path) -> bool:
        """The instructor's files may lie among the submissions, or be zipped with them."""

        def is_copy(one: Path, other: Path) -> bool:
            return one.is_file() and other.is_file() and filecmp.cmp(one, other, shallow=False)

        if any(file.resolve().is_relative_to(each.resolve()) for each in self._references):
            return True
        if any(is_copy(file, each) for each in self.files):
            return True
        # A module with no exercise file beside it is one that the learner was given.
        with_exercises = any(is_copy(file.with_name(each.name), each) for each in self.files)
        return with_exercises and any(is_copy(file, each) for each in self._references)


@contextmanager
def _scratch_folder() -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix="tokenlab-")).resolve()
    try:
        yield folder
    finally:
        with suppress(RecursionError):  # from folders that a learner's code nested without end
            shutil.rmtree(folder, ignore_errors=True)


class _Run:
    """One notebook, run statement by statement.

    An answer is checked as soon as it is defined, since later code may spoil it. If it fails,
    it is checked again after its cell and at the end, since its helpers may come later.
    """

    def __init__(
        self,
        kernel: Kernel,
        statements: list[Statement],
        keys: Mapping[str, AnswerKey],
        references: list[str],
    ) -> None:
        self.kernel, self.statements, self.keys = kernel, statements, keys
        self.references = references  # the names of the instructor's files
        self.defined_at = {name: last_definition(statements, name) for name in keys}
        self.errors: dict[int, Raised] = {}  # by the statement's place
        self.found: dict[str, Mark] = {}
        self.unsettled = list(keys)
        self.incomplete: set[str] = set()  # answers that lacked a name when they were checked

    def marks(self) -> tuple[dict[str, Mark], list[str]]:
        """The marks and, if an answer has crashed this kernel, the names that need a new one."""
        for at, statement in enumerate(self.statements):
            name = ""  # of the answer that is being checked
            try:
                # The notebook's own check counts for nothing, and takes time.
                if not statement.is_check and (error := self.kernel.run(statement.code)):
                    self.errors[at] = error
                for name in [name for name in self.unsettled if self._is_due(name, at)]:
                    self._check(name)
            except Lost as lost:
                if name:
                    self.found[name] = _without_result(name, FAILED, str(lost), held=str(lost))
                    self.unsettled.remove(name)
                    if isinstance(lost, Crashed):
                        return self.found, self.unsettled
                self._hold_the_rest(str(lost), self.statements[at:])
            if not self.unsettled:
                break
        return self.found, []

    def _is_due(self, name: str, at: int) -> bool:
        defined_at = self.defined_at[name]
        if at in (defined_at, len(self.statements) - 1):
            return True
        this, following = self.statements[at : at + 2]
        return self.statements[defined_at].cell == this.cell != following.cell

    def _check(self, name: str) -> None:
        mark, got = self._judged(name)
        is_clearer = name in self.incomplete and mark.result.call  # it is still there to be called
        if name not in self.found or is_clearer or mark.status == PASSED:
            self.found[name] = mark
            self.incomplete.discard(name)
            if isinstance(got, Raised) and got.missing:
                self.incomplete.add(name)
        is_endless = isinstance(got, Raised) and got.is_a(TooSlow)
        if mark.status == PASSED or is_endless or self.statements[self.defined_at[name]].is_stub:
            self.unsettled.remove(name)

    def _judged(self, name: str) -> tuple[Mark, Any]:
        """The mark as things stand, and the answer that decided it."""
        key, own_error = self.keys[name], self.errors.get(self.defined_at[name])
        language = self.kernel.language_of(name)
        if language:
            room = ROOM + 4 * max(len(json.dumps(packed(answer))) for answer in key.answers)
            result, got = key.judge(partial(self.kernel.call, name, room), language)
            if result.status == PASSED:
                source = self.kernel.borrowed(name, key.cases, self.references)
                held = f"it takes its answer from {source}" if source else ""
                return Mark(result, held=held), got
            if result.status == FAILED:
                cause = self._first_cause(got)
                reason = result.reason
                if cause is not got:
                    reason += f". Before that, a cell raised {cause}"
                return Mark(result, reason, held=self._doubt(key, cause)), got
            if not own_error:  # or else this is the stub, which the answer failed to replace
                return Mark(result), got
        got = own_error or Raised([NameError.__name__], "it is no function", missing=name)
        cause = self._first_cause(got)
        reason = f"its cell raised {cause}" if own_error or cause is not got else str(got)
        return _without_result(name, FAILED, reason, self._doubt(key, cause)), got

    def _first_cause(self, got: Any) -> Any:
        """A name is often missing only because the statement that defines it failed."""
        for at, error in reversed(self.errors.items()):
            if not isinstance(got, Raised) or not got.missing:
                break
            # A statement that missed the same name only used it.
            if error.missing != got.missing and self.statements[at].may_define(got.missing):
                got = error
        return got

    def _doubt(self, key: AnswerKey, cause: Any) -> str:
        """Why an answer that failed here may still be right."""
        if isinstance(cause, Raised) and cause.is_a(*_PERHAPS_ONLY_HERE):
            return f"it needs something that marking does not have or allow ({cause})"
        if isinstance(cause, Unsent) and key.exercise.same is not same_answer:
            return "its answer is not plain data, so it could not be compared"
        if any(error.is_a(TooSlow) for error in self.errors.values()):
            return "a statement that it may need ran out of time"
        return ""

    def _hold_the_rest(self, why: str, not_run: list[Statement]) -> None:
        helpers = re.findall(r"(?m)^def (\w+)", "\n".join(each.code for each in not_run))
        for name in self.unsettled:
            definition = self.statements[self.defined_at[name]]
            if definition.is_stub:
                self.found[name] = Mark(Result(name, NOT_ATTEMPTED, self.keys[name].exercise.task))
            elif name not in self.found:
                untried = f"not tried, because {why}"
                self.found[name] = _without_result(name, FAILED, untried, held=untried)
            elif name in self.incomplete or any(map(definition.mentions, helpers)):
                self.found[name] = self.found[name]._replace(held=why)
        self.unsettled = []
