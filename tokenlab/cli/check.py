"""The command `check`."""

import argparse
import os
import secrets
import signal
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from itertools import product
from pathlib import Path

from tokenlab.classroom.assignments import Assignment, exercises_called, read_assignment
from tokenlab.classroom.copies import RECORD
from tokenlab.classroom.editions import edition, for_jupyter
from tokenlab.classroom.marking import reports
from tokenlab.classroom.marking.decisions import INVESTIGATE, Decisions
from tokenlab.classroom.marking.exercise_sets import exercise_sets
from tokenlab.classroom.marking.gradebook import Gradebook
from tokenlab.classroom.marking.grades import Grade, graded, without_work
from tokenlab.classroom.marking.journal import Journal
from tokenlab.classroom.marking.marker import Mark, Marker
from tokenlab.classroom.marking.progress import progress
from tokenlab.classroom.marking.submissions import Submission, defining, submissions
from tokenlab.classroom.marking.tables import number_in
from tokenlab.classroom.notebooks import read_notebook
from tokenlab.cli.check_output import show, show_all, show_found, show_marks, show_what_is_left
from tokenlab.errors import TokenlabError
from tokenlab.exercises import Exercise
from tokenlab.files import csv_bytes, write_new
from tokenlab.formats.text import check_encoding
from tokenlab.sources import NOTEBOOKS
from tokenlab.sources.translations import languages
from tokenlab.views.kit import page

Marks = dict[str, dict[str, Mark]]  # by each work's key, and then by exercise


def check_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("path", nargs="?", type=Path, metavar="PATH", help="a notebook, a folder or a zip")
    add("--assignment", type=Path, metavar="FILE", help="your notebook from `tokenlab assign`")
    add(
        "--only",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME",
        help="exercises or lessons",
    )
    add("--feedback", type=Path, metavar="DIR", help="write a page for each learner here")
    add("--gradebook", type=Path, metavar="FILE", help="the CSV that Canvas or Moodle exported")
    add("--grade-column", metavar="NAME", help="default: the assignment's title")
    add("--csv", type=Path, metavar="FILE", help="default: marks.csv, or marks-2.csv if it exists")
    add("--encoding", metavar="NAME", help="of the names in a zip, such as gbk")
    add("--jobs", type=int, default=min(os.cpu_count() or 1, 4), help="learners marked at once")
    add("--timeout", type=float, default=60, metavar="SECONDS", help="for one step (default: 60)")
    add("--seed", type=int, help="choose the inputs; a new seed marks all the work again")
    add("--exercises", type=Path, action="append", default=[], metavar="FILE", help="your own")
    add("--no-sandbox", action="store_true", help="let learners' code reach your files and network")
    add("--list", action="store_true", help="list the exercises, and mark nothing")


def check(args: argparse.Namespace) -> None:
    """Mark the exercises in learners' notebooks, or show your own progress.

    A grade in doubt is held back. Decide it in the file of decisions that this command writes, and
    run the same command again. Given only a folder of lessons, it shows the results saved there.
    """
    sets = exercise_sets(args.exercises)
    folder = args.path or Path()
    wants_marks = [args.assignment, args.only, args.exercises, args.gradebook, args.feedback]
    wants_marks += [args.csv, args.no_sandbox, args.seed is not None]
    if args.list:
        for lesson, exercises in sets.items():
            print(*(f"{lesson}  {each.name}: {each.task}" for each in exercises), sep="\n")
    elif (folder / RECORD).is_file() and not any(wants_marks):
        for line in progress(folder):
            show(line)
    else:
        _check_options(args)
        scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        with _hanging_up_interrupts(), scratch as folder_for_zips:
            _mark_class(args, sets, Path(folder_for_zips))


def _check_options(args: argparse.Namespace) -> None:
    if args.path is None or not args.timeout > 0 or args.jobs < 1:
        raise TokenlabError(
            "Name a notebook or a folder to mark, with --timeout and --jobs above 0."
        )
    if args.assignment and args.only:
        raise TokenlabError("--assignment says which exercises count. Leave out --only.")
    if args.csv and (args.csv.exists() or not args.csv.absolute().parent.is_dir()):
        raise TokenlabError(
            f"Cannot write {args.csv}. Give --csv a new name in an existing folder."
        )
    check_encoding(args.encoding)


def _mark_class(args: argparse.Namespace, sets: dict[str, list[Exercise]], scratch: Path) -> None:
    task = read_assignment(args.assignment) if args.assignment else Assignment("tokenlab", {}, [])
    book = Gradebook(args.gradebook, task.title, args.grade_column) if args.gradebook else None
    sheet = args.csv or Path("marks.csv")
    # Beside the assignment, so that they are found from whichever folder the command is run.
    home = args.assignment or sheet.with_name("marks")
    decisions_file = home.with_name(f"{home.stem}-decisions.csv")
    journal_file = home.with_name(f".{home.stem}-journal")
    instructors = _instructors_files(args)
    everyone = submissions(args.path, scratch, instructors, args.encoding)
    worth = _worth(args, sets, task, everyone)
    # A mistake in the decisions is told now, and not after the marking.
    graded(everyone, {}, task, book, Decisions(decisions_file, worth))
    seed = secrets.randbelow(10**9) + 1 if args.seed is None else args.seed
    private = [args.path, scratch, *instructors, sheet, decisions_file, journal_file]
    marker = Marker(list(worth), args.exercises, seed, args.timeout, not args.no_sandbox, private)
    own = [exercise for file in args.exercises for exercise in sets[file.name]]
    journal = Journal(journal_file, marker, own)
    marks = journal.read(args.seed)
    if args.feedback:
        args.feedback.mkdir(parents=True, exist_ok=True)
    show_found(everyone)
    try:
        _mark_new(everyone, marks, task, marker, journal, args.jobs)
    finally:  # after Ctrl-C too
        decisions = Decisions(decisions_file, worth)  # again, as it may have been edited meanwhile
        grades = graded(everyone, marks, task, book, decisions)
        is_class = args.path.is_dir() or args.path.suffix.lower() == ".zip"
        absent = {}
        if book and is_class:
            absent = without_work(grades, book, decisions, journal.all_work())
        sheet = write_new(sheet, csv_bytes(reports.sheet(grades, absent, list(worth))))
        show(f"Wrote {sheet}.")
        if task.investigates and INVESTIGATE not in decisions.worth:
            show(
                "The Investigate COUNTS FOR NOTHING so far. If it should count, import no grades "
                f"yet: in {decisions_file}, under '{INVESTIGATE}', write its maximum in the row "
                "(out of), then each learner's points, and run the same command again."
            )
        if book:
            _write_gradebook(book, grades, sheet)
        if args.feedback:
            renamed = [*reports.write_feedback(grades, task.title, args.feedback)]
            show(f"Wrote the learners' pages to {args.feedback}.")
            show_all("New names, as the earlier page is edited or about other work", renamed)
        if task.investigates or (args.feedback and not args.assignment):
            _write_investigations(everyone, task, sets, sheet)
        decisions.save([(grade.work, grade.questions) for grade in grades])
        show_what_is_left(grades, absent, decisions_file)


def _instructors_files(args: argparse.Namespace) -> set[Path]:
    """These are no learners, even if they lie among the submissions."""
    own = [args.assignment, args.gradebook, args.feedback, *args.exercises]
    written = ["marks.csv", "marks-*.csv", "*-gradebook*.csv", "*-investigate*.html"]
    for pattern in [*written, "*-decisions.csv"] if args.path.is_dir() else []:
        own += args.path.glob(pattern)
    return {path.resolve() for path in own if path}


def _worth(
    args: argparse.Namespace,
    sets: Mapping[str, list[Exercise]],
    task: Assignment,
    everyone: list[Submission],
) -> dict[str, float]:
    """The exercises that count, with their points."""
    known = {each.name for group in sets.values() for each in group}
    if absent := [name for name in task.points if name not in known]:
        raise TokenlabError(f"{absent[0]} is not one of the course's. Give --exercises your file.")
    if task.points:  # a notebook sorts its metadata by name, but its cells have the order
        in_order = [name for cell in task.cells for name in task.points if defining([cell], name)]
        return {name: task.points[name] for name in [*in_order, *task.points]}
    only = [word for words in args.only for word in words.split(",") if word]
    if not only:  # all of each lesson that somebody has handed in
        answered = {name for name in known if any(work.answering(name) for work in everyone)}
        only = [key for key, group in sets.items() if answered & {each.name for each in group}]
    names = [name for word in only for name in exercises_called(word, sets)]
    if not names:
        raise TokenlabError(
            f"No readable notebook in {args.path} defines an exercise that we know. "
            "Name the exercises with --only, or a file of your own with --exercises."
        )
    return dict.fromkeys(names, 1)


@contextmanager
def _hanging_up_interrupts() -> Iterator[None]:
    """A closed terminal, or `kill`, ends the marking as Ctrl-C does."""
    signals = [getattr(signal, name) for name in ("SIGHUP", "SIGTERM") if hasattr(signal, name)]
    ours = [each for each in signals if signal.getsignal(each) == signal.SIG_DFL]  # not nohup's
    if threading.current_thread() is not threading.main_thread():
        ours = []  # only the main thread may handle signals

    def interrupt(*_: object) -> None:
        for each in ours:  # the shell sends one too, which must not stop the writing
            signal.signal(each, signal.SIG_IGN)
        raise KeyboardInterrupt

    for each in ours:
        signal.signal(each, interrupt)
    try:
        yield
    finally:
        for each in ours:
            signal.signal(each, signal.SIG_DFL)


def _mark_new(
    everyone: list[Submission],
    marks: Marks,
    task: Assignment,
    marker: Marker,
    journal: Journal,
    jobs: int,
) -> None:
    """Add the marks of all work that has none yet."""
    new = [work for work in everyone if work.key not in marks]
    if old := len(everyone) - len(new):
        show(f"Marked before, and not run again: {old}. A new --seed marks all the work again.")
    if new:
        where = "in isolation" if marker.sandbox else "with your permissions, in NO sandbox"
        show(f"Running learners' code {where}, with --seed {marker.seed}.")
    with ThreadPoolExecutor(jobs) as pool:  # each thread only waits for a learner's process
        try:
            waiting = {pool.submit(marker.mark_learner, work): work for work in new}
            for number, done in enumerate(_as_completed(waiting), start=1):
                work = waiting[done]
                marks[work.key] = done.result()
                journal.add(work, marks[work.key])
                show_marks(f"[{number}/{len(new)}] {work.name}", work, marks[work.key], task)
        finally:
            marker.cancelled.set()
            pool.shutdown(cancel_futures=True)


def _as_completed(futures: Iterable[Future]) -> Iterator[Future]:
    """A wait with no time limit can sleep through Ctrl-C, until the next learner is marked."""
    left = list(futures)
    while left:
        done, _ = wait(left, timeout=0.2, return_when=FIRST_COMPLETED)
        yield from (future for future in left if future in done)
        left = [future for future in left if future not in done]


def _write_gradebook(book: Gradebook, grades: list[Grade], sheet: Path) -> None:
    total = sum(grades[0].worth.values())
    sure = [(who, each.points) for each in grades if each.points is not None for who in each.owners]
    closed = [who.name for who, _ in sure if book.is_closed(who)]
    sure = [(who, points) for who, points in sure if not book.is_closed(who)]
    show_all("Excused or locked in the gradebook, so left as they are", closed)
    if not sure:
        show("No grade is ready for the gradebook, so there is nothing to import.")
        return
    path = write_new(sheet.with_name(f"{sheet.stem}-gradebook.csv"), book.filled(sure, total))
    column = "column" if book.column in book.header else "new column"
    show(f"Wrote {path}, to import. Grades in its {column} {book.column!r}: {len(sure)}.")
    if book.maximum and book.maximum != total:
        show(f"The {total:g} points are scaled to that column's maximum, {book.maximum:g}.")
    changes = []
    for who, points in sure:
        before = number_in(who.row.get(book.column, ""))
        after = book.scaled(points, total)
        if before not in (None, after):
            changes.append(f"{who.name} from {before:g} to {after:g}")
    show_all("The import would change these grades", changes)
    if book.is_worksheet:
        show(
            f"Moodle skips a grade that it has changed since you downloaded {book.path.name}. "
            "So after each upload, download that worksheet again."
        )


def _write_investigations(
    everyone: list[Submission], task: Assignment, sets: Mapping[str, list[Exercise]], sheet: Path
) -> None:
    given = set(task.cells)
    for path, language in () if given else product(NOTEBOOKS.glob("*.ipynb"), languages()):
        lesson = edition(read_notebook(path), path.stem, language, solutions=True)
        given |= {cell.source for cell in [*lesson.cells, *for_jupyter(lesson, language).cells]}
    exercises = [each.name for group in sets.values() for each in group]
    parts = reports.investigations(everyone, given, exercises)
    answers = page(f"{task.title}: Investigate", parts, reports.STYLE)
    path = write_new(sheet.with_name(f"{sheet.stem}-investigate.html"), answers)
    show(f"Wrote {path}, with everyone's Investigate answers for you to read.")
