"""The command `quiz`."""

import argparse
from pathlib import Path

from tokenlab.classroom.quizzes import draw, quiz_files
from tokenlab.errors import TokenlabError
from tokenlab.files import write_whole
from tokenlab.sources import translations


def quiz_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("lessons", nargs="+", metavar="LESSON", help="such as 03 06, or two_hours")
    add("--out", type=Path, required=True, metavar="FILE", help="ending in .html, .gift or .zip")
    add("--count", type=int, metavar="N", help="how many questions (default: all)")
    add("--seed", type=int, default=0, help="another number gives another quiz")
    add("--language", default=translations.ENGLISH, help="such as zh")


def quiz(args: argparse.Namespace) -> None:
    """Make a quiz from the lessons' questions.

    FILE.html is to print, and gets a key beside it. FILE.gift is for Moodle, and FILE.zip is a QTI
    file for Canvas.
    """
    language = translations.checked_language(args.language)
    questions = draw(args.lessons, args.count, args.seed, language)
    files = quiz_files(questions, args.out, language)
    for path in files:
        if path.exists():
            raise TokenlabError(f"{path} exists already.", "Choose another --out.")
    for path, data in files.items():
        write_whole(path, data)
    print(f"Wrote {len(questions)} questions: {', '.join(map(str, files))}")
