"""The files of a corpus: find them, tell text from other data, and read it a block at a time."""

import gzip
import io
import os
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from tokenlab.errors import TokenlabError
from tokenlab.files import explaining
from tokenlab.formats.text import LFS_POINTER, as_text, in_place_of_file

BLOCK = 1 << 16  # characters read at a time
HIDDEN = {"Thumbs.db", "desktop.ini", "__MACOSX"}  # besides names that begin with a dot
# These may look like text, above all when they are small. `_is_binary` finds the others.
NOT_TEXT = {
    "a zip archive or an Office document": (b"PK\x03\x04",),
    "an Office document": (b"\xd0\xcf\x11\xe0",),
    "compressed": (b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"7z\xbc\xaf", b"BZh91AY"),
    "a PDF": (b"%PDF-",),
    "rich text": (b"{\\rtf",),
    "an image": (b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a"),
    "a Parquet table": (b"PAR1\x15",),
    "saved by NumPy or pickle": (b"\x93NUMPY", b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"),
}
WIDE = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")

_SUSPECT = re.compile("[\0\ud800-\udfff]")  # a surrogate stands for a byte that did not decode
_CONTROL = "[\0-\x08\x0e-\x1a\x1c-\x1f]"


class NotACorpus(TokenlabError):
    """A file of another kind. In a folder it is passed over, with a warning."""


def files_in(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """The files at any depth, in sorted order, without the hidden ones."""
    if folder.resolve() in above:  # a link back to a folder that we are reading
        return
    with explaining(folder):
        paths = sorted(folder.iterdir(), key=lambda path: path.name)
    for path in paths:
        if path.name.startswith(".") or path.name in HIDDEN:
            continue
        if os.path.isdir(path):
            yield from files_in(path, (*above, folder.resolve()))
        else:
            yield path


def text_blocks(path: Path, encoding: str | None) -> Iterator[str]:
    """The file's text, a block at a time, with no byte order mark and every line end as \\n."""
    line = 1
    try:
        with explaining(path), path.open("rb", buffering=1 << 16) as file:
            raw = cast(io.BufferedReader, file)
            if path.suffix.lower() == ".gz" and raw.peek().startswith(b"\x1f\x8b"):
                raw = io.BufferedReader(gzip.GzipFile(fileobj=file))
            text = as_text(raw, encoding, errors="surrogateescape")
            _check_kind(path, raw.peek(), encoding)
            block = text.read(BLOCK).lstrip("\ufeff")
            while block:
                if suspect := _SUSPECT.search(block):
                    yield block[: suspect.start()]  # with a limit, the reader may stop before it
                    line += block.count("\n", 0, suspect.start())
                    raise _unreadable(f"{path}, line {line}", text.encoding, block)
                yield block
                line += block.count("\n")
                block = text.read(BLOCK)
    except (EOFError, zlib.error):
        raise TokenlabError(
            f"{path} is cut off or damaged.", "Download or pack it again."
        ) from None
    except UnicodeError:  # only UTF-16 and UTF-32 fail like this, and do not say where
        raise TokenlabError(
            f"{path}, line {line} or later: this is not valid {text.encoding.upper()}. It may be "
            "cut off.",
            "With no byte order mark, name the order too: utf-16-le or utf-16-be.",
        ) from None


def _check_kind(path: Path, start: bytes, encoding: str | None) -> None:
    export = "Unpack or export it as plain text or JSONL."
    for kind, signatures in NOT_TEXT.items():
        if start.startswith(signatures):
            raise NotACorpus(f"{path} is {kind}.", export)
    if in_place_of_file(start) == LFS_POINTER:
        raise NotACorpus(f"{path} is {LFS_POINTER}.", "Run `git lfs pull` in its folder.")
    if path.name.startswith("~$"):  # Windows hides these, as other systems hide a dot
        raise NotACorpus(f"{path} is Office's note that a document is open.", "Leave it out.")
    unreadable = re.search("[\0\ufffd]", as_text(start, encoding, errors="replace").read()[:-1])
    if unreadable and _is_binary(start):
        raise NotACorpus(f"{path} is binary data, not text.", export)


def _is_binary(start: bytes) -> bool:
    """No text has two control bytes in a row, unless its encoding is one of the wide ones."""
    if not re.search(_CONTROL + "{2}", start.decode("latin-1")):
        return False
    readings = (start.decode(encoding, "replace")[:-1] for encoding in WIDE)  # the last may be cut
    return all(re.search(f"{_CONTROL}|\ufffd", text) for text in readings)


def _unreadable(place: str, encoding: str, block: str) -> TokenlabError:
    if "\0" in block:
        cause = "there is a NUL character. Unless the file is UTF-16, it is damaged."
        examples = '--encoding utf-16-le or utf-16-be (in Python, encoding="utf-16-le")'
    else:
        cause = f"this is not valid {encoding.upper().removesuffix('-SIG')}. It may be cut off."
        examples = (
            "--encoding gbk for Chinese Windows, --encoding cp1252 for Western Windows "
            '(in Python, encoding="gbk")'
        )
    advice = f"If it has another encoding, name that: {examples}."
    return TokenlabError(f"{place}: {cause}", advice, setting="encoding")
