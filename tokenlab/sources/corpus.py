"""The reader's own text: files and folders of plain text, JSONL, JSON or CSV."""

import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import regex

from tokenlab.errors import TokenlabError, checked_number
from tokenlab.files import user_path
from tokenlab.formats.text import check_encoding
from tokenlab.pipeline.patterns import NAMED
from tokenlab.sources import records
from tokenlab.sources.corpus_files import NotACorpus, files_in, text_blocks
from tokenlab.sources.rows import BadJson, json_records, table_records

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
Fields = str | Sequence[str] | None
Rows = Iterable[tuple[int, Any]]
JSON_ENDINGS = (".json", ".jsonl", ".ndjson")
TABLE_ENDINGS = (".csv", ".tsv")

# Places where both named patterns cut anyway: between a letter or digit and the space or Chinese
# stop that follows it, and after a lone newline. (?r) finds the last such place.
_BREAK = r"[\s，。]"
_SAFE_CUT = regex.compile(rf"(?r)(?<=[\p{{L}}\p{{N}}])(?={_BREAK})|(?<=\S\n)(?=\S)")
_COMMENT = re.compile(r"(?m)^[ \t{]*/[/*]")


class Record(NamedTuple):
    path: Path
    line: int  # where it starts
    value: Any  # None if it has a fault
    fault: TokenlabError | None = None  # it does not name the place

    def checked(self, kind: type[TokenlabError] = TokenlabError) -> Any:
        """The value, or else the fault, raised with its place."""
        if fault := self.fault:
            cause = f"{self.path}, line {self.line}: {fault.cause}"
            raise kind(cause, fault.advice, setting=fault.setting)
        return self.value


def read_corpus(
    path_or_paths: Paths,
    limit: int | None = None,
    encoding: str | None = None,
    field: Fields = None,
) -> list[str]:
    """The documents in files or folders: a text file is one, and so is each text or message.

    `limit` is the most records to read, a text file counting as one. `encoding` is for files
    that are not UTF-8 and have no byte order mark, such as "gbk" or "cp1252". `field` names the
    key or the CSV column that holds the text, or several of them.
    """
    return list(stream_corpus(path_or_paths, limit, encoding, pattern=None, field=field))


def stream_corpus(
    path_or_paths: Paths,
    limit: int | None = None,
    encoding: str | None = None,
    pattern: str | None = "gpt2",
    special_tokens: Sequence[str] = (),
    field: Fields = None,
) -> Iterator[str]:
    """Documents one at a time, for a trainer that is given this pattern and these tokens.

    A long text file comes in parts, if that cannot change what the trainer learns.
    """
    may_cut = pattern in NAMED and not any(regex.search(_BREAK, token) for token in special_tokens)
    paths, fields = _paths(path_or_paths), _fields(field)
    empty = True

    make = partial(records.documents, fields=fields)
    of_file = partial(_any_file, make=make, encoding=encoding, fields=fields, may_cut=may_cut)
    for record in _records(paths, limit, encoding, of_file):
        for document in filter(None, record.checked()):
            empty = False
            yield document
    if empty:
        raise TokenlabError(f"There is no text in {_listed(paths)}.", "Name files that hold some.")


def read_conversations(
    path: Paths, limit: int | None = None, encoding: str | None = None
) -> list[dict[str, Any]]:
    """Each record as {"messages": [...], "tools": [...] or None}, ready for `tl.chat.render`.

    Preference data also has "chosen" and "rejected", each a list of messages.
    """
    paths = _paths(path)

    def of_file(path: Path) -> Iterator[Record]:
        blocks = text_blocks(path, encoding)
        if _ending(path) not in JSON_ENDINGS:
            raise NotACorpus(f"{path} holds no conversations.", "Name a .jsonl or .json file.")
        return _made(records.conversation, _json_rows(blocks, path), path)

    found = [record.checked() for record in _records(paths, limit, encoding, of_file)]
    if not found:
        raise TokenlabError(f"There is no conversation in {_listed(paths)}.", "Name another file.")
    return found


def stream_examples(
    path: Paths, limit: int | None = None, encoding: str | None = None, field: Fields = None
) -> Iterator[Record]:
    """Each record as a conversation if it is one, and else as a list of its documents.

    Each comes with its place, and a bad one does not stop the others.
    """
    fields = _fields(field)

    def make(record: Any) -> Any:
        if records.has_turns(record) and not fields:
            return records.conversation(record)
        return records.documents(record, fields)

    of_file = partial(_any_file, make=make, encoding=encoding, fields=fields, may_cut=False)
    return _records(_paths(path), limit, encoding, of_file)


def _any_file(
    path: Path, make: Callable[[Any], Any], encoding: str | None, fields: list[str], may_cut: bool
) -> Iterator[Record]:
    blocks = text_blocks(path, encoding)
    if _ending(path) in JSON_ENDINGS:
        return _made(make, _json_rows(blocks, path, fields), path)
    if fields or _ending(path) in TABLE_ENDINGS:
        return _made(make, table_records(blocks, path, fields), path)
    start = next(blocks, "")  # a file of another kind shows here
    blocks = chain([start], blocks)
    return iter([Record(path, 1, _parts(blocks) if may_cut else ["".join(blocks)])])


def _paths(given: Paths) -> list[Path]:
    several = isinstance(given, Iterable) and not isinstance(given, str | bytes)
    paths = []
    for name in given if several else [given]:  # type: ignore[union-attr]
        if not isinstance(name, str | os.PathLike) or not str(name):
            raise TokenlabError(f"A corpus is a path or a list of paths, not {name!r:.80}.")
        paths.append(user_path(name))
        if not os.path.exists(paths[-1]):
            cause = f"There is no file or folder {str(name)!r:.300}."
            raise TokenlabError(cause, "Check the path.", setting="path")
    return paths


def _fields(given: Fields) -> list[str]:
    if given is None:
        return []
    fields: list[Any] = list(given) if isinstance(given, list | tuple) else [given]
    if not all(isinstance(field, str) and field.strip() for field in fields):
        raise TokenlabError(
            f"field is the name of a key or a column, or a list, not {given!r:.80}."
        )
    return list(dict.fromkeys(fields))


def _listed(paths: list[Path]) -> str:
    names = ", ".join(map(str, paths[:3])) or "an empty list"
    return f"{names} or the rest" if len(paths) > 3 else names


def _ending(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _records(
    paths: list[Path],
    limit: int | None,
    encoding: str | None,
    of_file: Callable[[Path], Iterator[Record]],
) -> Iterator[Record]:
    """The first `limit` records of all the files."""
    if limit is not None and checked_number(limit, "limit") < 1:
        advice = "Use 1 or more, or leave it out to read everything."
        raise TokenlabError(f"limit is {limit}.", advice, setting="limit")
    check_encoding(encoding)
    passed_over: dict[Path, NotACorpus] = {}

    def of_folder(folder: Path) -> Iterator[Record]:
        for path in files_in(folder):
            try:
                if os.path.exists(path) and not path.is_file():
                    raise NotACorpus(f"{path} is a pipe, a socket or a device.")
                yield from of_file(path)
            except NotACorpus as error:
                passed_over[path] = error

    everything = chain.from_iterable(of_folder(p) if p.is_dir() else of_file(p) for p in paths)
    yield from islice(everything, limit and min(limit, sys.maxsize))
    if passed_over:
        warnings.warn(_passed_over(passed_over), stacklevel=2)


def _made(make: Callable[[Any], Any], rows: Rows, path: Path) -> Iterator[Record]:
    for line, row in rows:
        try:
            if isinstance(row, BadJson):
                raise row
            record = Record(path, line, make(row))
        except TokenlabError as error:
            record = Record(path, line, None, error)
        except RecursionError:
            record = Record(path, line, None, TokenlabError("the record is nested too deeply."))
        yield record


def _json_rows(blocks: Iterator[str], path: Path, fields: Sequence[str] = ()) -> Rows:
    """The file's values. A .json file that does not begin with a record is taken for settings."""
    start = next(blocks, "")
    rows = json_records(chain([start], blocks))
    for line, first in islice(rows, 1):
        if isinstance(first, BadJson):  # a damaged corpus must not be passed over
            is_corpus = _names_a_text(start, fields) and not _COMMENT.search(start)
        else:
            is_corpus = records.is_record(first, fields)
        if _ending(path) == ".json" and not is_corpus:
            (record,) = _made(partial(records.documents, fields=fields), [(line, first)], path)
            record.checked(NotACorpus)
        yield line, first
    yield from rows


def _names_a_text(start: str, fields: Sequence[str]) -> bool:
    usual = [*records.KEYS, *(keys[0] for keys in (*records.SHAPES, *records.ANSWERS))]
    keys = [field.split(".")[0] for field in fields] or usual
    return any(re.search(rf'"{re.escape(key)}"\s*:', start) for key in keys)


def _passed_over(errors: dict[Path, NotACorpus]) -> str:
    """Advice about a setting is left out: one setting cannot suit all the files."""
    said = [error.cause if error.setting else str(error) for error in list(errors.values())[:3]]
    if others := [path.name for path in list(errors)[3:]]:
        said.append(f"Also {', '.join(others[:20])}{' and more' if others[20:] else ''}.")
    files = "a file" if len(errors) == 1 else f"{len(errors):,} files"
    return f"Passed over {files}. {' '.join(said)}"


def _parts(blocks: Iterator[str]) -> Iterator[str]:
    held: list[str] = []
    for block in blocks:
        if held and (cut := _SAFE_CUT.search(block)):
            yield "".join(held) + block[: cut.start()]
            held, block = [], block[cut.start() :]
        held.append(block)
    yield "".join(held)
