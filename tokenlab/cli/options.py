"""What several commands share: naming files and tokenizers, and printing a user's text."""

import argparse
import difflib
import glob
import os
from collections.abc import Iterable

from tokenlab.errors import TokenlabError
from tokenlab.pipeline.tokenizer import Tokenizer
from tokenlab.sources.models import HOMEMADE, load


def add_corpus_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--limit", type=int, metavar="N", help="read at most N records; a text file is one")
    add("--encoding", help="for files that are not UTF-8, such as gbk or cp1252")
    field = "the JSON key or CSV column that holds the text; repeat it for several"
    add("--field", action="append", metavar="NAME", help=field)


def matching_files(names: Iterable[str]) -> list[str]:
    """Windows' shells leave *.txt for the program to expand."""
    files = []
    for name in names:
        matches = [] if os.path.exists(name) else sorted(glob.glob(name))  # noqa: PTH207
        files += matches or [name]
    return files


def homemade_name(name: str) -> str | None:
    """One of the tokenizers that need no download. As in `tl.load`, a path comes before a name."""
    if os.path.exists(name):
        return None
    return next((ours for ours in HOMEMADE if ours.lower() == name.lower()), None)


def chosen_tokenizer(name: str) -> Tokenizer:
    if ours := homemade_name(name):
        return HOMEMADE[ours]()
    try:
        return load(name)
    except TokenlabError:
        spelled = {ours.lower(): ours for ours in HOMEMADE}  # `load` does not know these names
        near = difflib.get_close_matches(name.lower()[:100], spelled, n=1, cutoff=0.75)
        if not near or os.path.exists(name):
            raise
        raise TokenlabError(
            f"There is no tokenizer named {name!r}.", f"Did you mean {spelled[near[0]]!r}?"
        ) from None


def printable(text: str) -> str:
    """With no character that a terminal would take for a command."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
