"""Downloads as an exported site holds them, for lessons that run in a browser.

A file is cut into parts, each packed with gzip. So no host finds one too large, and a page, which
is told nothing while it waits for one answer, can still show progress.
"""

import gzip
import json
import zlib
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

from tokenlab import browser
from tokenlab.errors import Unavailable
from tokenlab.progress import progress
from tokenlab.sources.catalog import File

FOLDER, INDEX = "models", "index.json"
PART = 4_000_000  # bytes, before packing


class NotOffered(Unavailable):
    """The export left this download out, so trying again will not help."""

    def __init__(self) -> None:
        super().__init__("this site does not offer it")


def publish(files: Iterable[tuple[str, Path]], site: Path) -> None:
    """Write each file as the parts NAME.0, NAME.1 and so on, and an index of how many there are."""
    folder = site / FOLDER
    folder.mkdir()
    counts: dict[str, int] = {}
    for name, path in files:
        (folder / name).parent.mkdir(exist_ok=True)
        level = 0 if path.suffix == ".safetensors" else 6  # weights hardly shrink
        with path.open("rb") as stream:
            for number, part in enumerate(iter(lambda: stream.read(PART), b"")):
                (folder / f"{name}.{number}").write_bytes(gzip.compress(part, level, mtime=0))
                counts[name] = number + 1
    (folder / INDEX).write_text(json.dumps(counts, indent=1), encoding="utf-8")


def has(key: str) -> bool:
    """Whether we are on a site that offers this download."""
    with suppress(Unavailable):
        return bool(browser.SITE) and any(name.startswith(f"{key}/") for name in _counts())
    return False


def download_file(key: str, file: File, target: AbstractContextManager[BinaryIO]) -> None:
    """Write the file to the target, which may refuse it."""
    if (name := f"{key}/{file.name}") not in _counts():
        raise NotOffered
    with target as out, progress(None, name, total=file.size, unit="B", unit_scale=True) as bar:
        for number in range(_counts()[name]):
            try:
                bar.update(out.write(gzip.decompress(_get(f"{name}.{number}"))))
            except (gzip.BadGzipFile, EOFError, zlib.error):
                raise Unavailable(f"{name} arrived damaged. Check the connection") from None


@cache
def _counts() -> dict[str, int]:
    try:
        return dict(json.loads(_get(INDEX)))
    except ValueError:
        raise Unavailable(
            "the site's list of files arrived damaged. Check the connection"
        ) from None


def _get(name: str) -> bytes:
    # The browser keeps its copy, but asks whether a newer export has replaced it.
    return browser.get(f"{browser.SITE}{FOLDER}/{name}", name, {"Cache-Control": "max-age=0"})
