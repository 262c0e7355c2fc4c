"""Write files whole or not at all, and say why one cannot be read."""

import csv
import io
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import BinaryIO

import regex

from tokenlab.errors import TokenlabError


def user_path(name: str | os.PathLike[str]) -> Path:
    """A path as a person typed it. Unlike Path's own way, ~name with no such user is no error."""
    return Path(os.path.expanduser(name))


@contextmanager
def explaining(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turns the system's error in reading `path` into one of ours."""
    try:
        yield
    except OSError as error:
        cause = f"{error.filename or path}: {error.strerror or error}"
        raise TokenlabError(f"Cannot read {cause}. Check the path and its permissions.") from None


def read_whole(path: Path, largest: int, advice: str) -> bytes:
    """A file's bytes. One of over `largest` bytes is refused unread, with that advice."""
    with explaining(path):
        if path.stat().st_size > largest:
            raise TokenlabError(f"{path} is over {largest // 10**6:,} MB.", advice)
        return path.read_bytes()


def write_whole(path: str | os.PathLike[str], data: bytes) -> None:
    """Put `data` at `path`, making its folder if need be. A failure leaves what was there."""
    with whole_file(path) as file:
        file.write(data)


@contextmanager
def whole_file(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file to write to, which takes the place of `path` only if the block ends well."""
    target = Path(os.path.realpath(path))  # write through a link, as open() does
    # Beside the target, since a rename is atomic only within one file system.
    draft = target.parent / f".{secrets.token_hex(8)}.part"
    try:
        if target.exists() and not target.is_file():
            raise TokenlabError(f"Cannot write {path}: it is not a file. Choose another name.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        with suppress(OSError):  # a file that is replaced keeps its permissions
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except OSError as error:
        raise TokenlabError(
            f"Cannot write {path}: {error.strerror or error}. Choose a folder that you can "
            "write to, with enough room."
        ) from error
    finally:
        with suppress(OSError):
            draft.unlink()


def numbered(path: Path, from_one: bool = False) -> Iterator[Path]:
    """marks.csv, marks-2.csv, marks-3.csv and so on. With `from_one`, the first is marks-1.csv."""
    yield path.with_stem(f"{path.stem}-1") if from_one else path
    for number in count(2):
        yield path.with_stem(f"{path.stem}-{number}")


def claim(names: Iterator[Path], create: Callable[[Path], object]) -> Path:
    """Create the first name that is free. `create` must fail if its name is taken.

    To look first and create afterwards would let two programs choose the same name.
    """
    while True:
        name = next(names)
        with suppress(FileExistsError):
            create(name)
            return name


def write_new(path: Path, data: bytes) -> Path:
    """Write `data` at `path` or, if that is taken, under the next free number."""
    free = claim(numbered(path), lambda name: name.touch(exist_ok=False))
    try:
        write_whole(free, data)
    except BaseException:  # an interrupt too
        free.unlink()
        raise
    return free


@contextmanager
def saving_into(folder: Path) -> Iterator[None]:
    """One save at a time looks at a folder and changes it. Another waits for its turn."""
    try:
        if folder.exists() and not folder.is_dir():
            raise TokenlabError(f"Cannot save into {folder}: it is a file. Name a folder.")
        with _lock(folder):
            yield
    except OSError as error:
        raise TokenlabError(
            f"Cannot save into {folder}: {error.strerror or error}. Choose another folder."
        ) from None


def _lock(folder: Path) -> AbstractContextManager[object]:
    if sys.platform == "emscripten":  # Pyodide has one process, and no locks
        return nullcontext()
    from filelock import FileLock

    # The lock is a file that stays, so it goes where the system tidies up, one for each user.
    key = sha256(os.fsencode(f"{Path.home()} {os.path.realpath(folder)}")).hexdigest()
    return FileLock(Path(tempfile.gettempdir(), f"tokenlab-{key[:32]}.lock"))


@contextmanager
def whole_set(folder: Path, main_file: str, names: Iterable[str]) -> Iterator[Path]:
    """A place for files that belong together. If the block ends well, they replace `names`.

    The main file leaves first and arrives last, so no program can open old files mixed with new.
    """
    staging = folder / f".{main_file}.saving"
    new, old = staging / "new", staging / "old"
    shutil.rmtree(staging, ignore_errors=True)
    new.mkdir(parents=True)
    old.mkdir()
    moves: list[tuple[Path, Path]] = []
    try:
        yield new
        order = [main_file, *sorted(set(names) - {main_file})]
        planned = [(folder / name, old / name) for name in order if (folder / name).is_file()]
        planned += [(new / name, folder / name) for name in order[::-1] if (new / name).exists()]
        for source, target in planned:
            target.parent.mkdir(parents=True, exist_ok=True)  # a name may have a folder in it
            moves.append((source, target))
            source.replace(target)
    except BaseException:  # an interrupt too
        for source, target in reversed(moves):
            if not source.exists():
                target.replace(source)
        shutil.rmtree(staging, ignore_errors=True)  # not reached if an old file cannot go back
        raise
    shutil.rmtree(staging, ignore_errors=True)


def check_save_finished(folder: Path, main_file: str) -> None:
    if not (folder / main_file).exists() and (staging := folder / f".{main_file}.saving").exists():
        raise TokenlabError(
            f"A save into {folder} was interrupted, or is still running. Save again, with "
            f"overwrite=True. Until then, the files that it was replacing are in {staging / 'old'}."
        )


# A spreadsheet runs a cell that starts like this as a formula. The wide forms count in East Asia.
_FORMULA = regex.compile(r"[\t\r\n]|[\s\p{C}]*[-=+@－＝＋＠]")


def write_csv(
    path: str | os.PathLike[str], rows: Iterable[Iterable[object]], overwrite: bool = False
) -> None:
    """Write a table for a spreadsheet, as `csv_bytes` makes it."""
    if not isinstance(path, str | os.PathLike):
        raise TokenlabError(f'Give a file name, such as "table.csv", not {path!r}.')
    path = user_path(path)
    if path.is_file() and not overwrite:
        raise TokenlabError(f"{path} exists already. Choose another name, or pass overwrite=True.")
    write_whole(path, csv_bytes(rows))


def csv_bytes(rows: Iterable[Iterable[object]], encoding: str = "utf-8-sig") -> bytes:
    """None is an empty cell, and text like a formula gets a ' first.

    Without the byte order mark of utf-8-sig, Excel reads UTF-8 in the system's old encoding.
    """
    text = io.StringIO(newline="")
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode(encoding, errors="backslashreplace")


def _cell(value: object) -> object:
    if value is None or isinstance(value, int | float):
        return value
    text = str(value)
    return "'" + text if _FORMULA.match(text) else text
