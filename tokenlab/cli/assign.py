"""The command `assign`."""

import argparse
from pathlib import Path

import nbformat

from tokenlab.classroom.assignments import homework
from tokenlab.classroom.marking.exercise_sets import exercise_sets
from tokenlab.errors import TokenlabError
from tokenlab.files import write_whole
from tokenlab.sources.translations import ENGLISH, checked_language


def assign_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("wanted", nargs="+", metavar="NAME[:POINTS]", help="exercises or lessons; 1 point each")
    add("--out", type=Path, required=True, metavar="FILE", help="the notebook to write")
    add("--language", default=ENGLISH, metavar="CODE", help="en, or zh for Chinese")
    add("--title", help="default: the file's name")
    add("--investigate", action="append", default=[], metavar="LESSON", help="add its Investigate")
    add("--exercises", type=Path, action="append", default=[], metavar="FILE", help="your own")


def assign(args: argparse.Namespace) -> None:
    """Write homework: one notebook with the chosen exercises, their points and their checks."""
    out = args.out if args.out.suffix == ".ipynb" else Path(f"{args.out}.ipynb")
    if out.exists():
        raise TokenlabError(f"{out} exists already. Give --out a new name.")
    sets = exercise_sets(args.exercises)
    language = checked_language(args.language)
    notebook = homework(sets, args.wanted, args.title or out.stem, args.investigate, language)
    write_whole(out, (nbformat.writes(notebook) + "\n").encode())
    for name, points in notebook.metadata.tokenlab.assignment.points.items():
        print(f"{points:>5g}  {name}")
    print(f"Wrote {out}. Hand out a copy, and keep this file: marking takes the points from it.")
