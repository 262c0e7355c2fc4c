"""Find a download: in TOKENLAB_MODELS, in a cache, or else on the network."""

import hashlib
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from glob import glob
from os.path import exists
from pathlib import Path
from typing import BinaryIO

from tokenlab import browser
from tokenlab.errors import TokenlabError, Unavailable
from tokenlab.files import user_path, whole_file
from tokenlab.sources import cache_folder, from_environment, shelves, site_copies
from tokenlab.sources.catalog import (
    SETTINGS,
    TEMPLATES,
    VOCABULARIES,
    Download,
    File,
    Tensor,
    content,
    look_up,
)


class NotFetched(Unavailable):
    """A named download cannot be had."""

    why = ""  # without its name and the command, for a notice that has its own words for those


def locate(name: str, extras: bool = True) -> Path:
    """The folder of a named download. Raises Unavailable if it cannot be had."""
    try:
        return find(name, extras) or fill(name, cache_folder(), extras)
    except Unavailable:
        if folder := _last_resort(look_up(name)[1]):
            return folder
        raise


def is_present(name: str) -> bool:
    """Whether `locate` would succeed without the network, or from the site that we are on."""
    key, download = look_up(name)
    if download.is_weights and any(_sizes_fit(shelf / key, download) for shelf in shelves()):
        return True  # their checksums take seconds, so a mere listing leaves them to `locate`
    copies = download.files and all(_local_copy(key, download, file) for file in download.files)
    return bool(find(name) or copies or _last_resort(download) or site_copies.has(key))


def find(name: str, extras: bool = True, among: Sequence[Path] = ()) -> Path | None:
    """The first folder that holds all of the download."""
    key, download = look_up(name)
    folders = (shelf / key for shelf in among or shelves())
    return next((folder for folder in folders if _is_whole(folder, download.wanted(extras))), None)


def fill(name: str, shelf: Path, extras: bool = True) -> Path:
    """Complete the download's folder on this shelf, by copying what we can. Returns the folder."""
    key, download = look_up(name)
    folder, files = shelf / key, download.wanted(extras)
    try:
        for file in files:
            _get(key, download, file, folder)
        if not files and not _is_whole(folder, files):
            _get_repository(key, download, folder)
    except (TokenlabError, OSError) as error:
        if not _is_whole(folder, files):  # else another kernel was faster
            with suppress(OSError):
                folder.rmdir()  # only if it is empty
            raise _cannot_get(name, files, shelf, error) from None
    return folder


def is_good(path: Path, file: File, tensor: Tensor | None = None) -> bool:
    """Whether that is this file. It is checked once, for as long as it stays the same."""
    try:
        status = path.stat()
        return not _fault(path, file, tensor, status.st_size, status.st_mtime, status.st_ctime)
    except OSError:
        return False


@cache
def _fault(path: Path, file: File, tensor: Tensor | None, *stamp: float) -> str | None:
    return file.fault(path, tensor)


def _sizes_fit(folder: Path, download: Download) -> bool:
    try:
        return all((folder / file.name).stat().st_size == file.size for file in download.files)
    except OSError:
        return False


def _is_whole(folder: Path, files: Sequence[File]) -> bool:
    if not files:  # a repository outside the catalog: what the folder has must be sound
        files = _files_in(folder)
        if not any(file.name in VOCABULARIES for file in files):
            return False
    return all(is_good(folder / file.name, file) for file in files)


def _files_in(folder: Path) -> list[File]:
    """What a repository's folder has of a tokenizer, with the vocabulary last."""
    templates = sorted(glob(f"{TEMPLATES}/*.jinja", root_dir=folder))  # noqa: PTH207
    names = (*SETTINGS, *templates, *VOCABULARIES)
    return [File(name) for name in names if exists(folder / name)]


def _get(key: str, download: Download, file: File, folder: Path) -> None:
    if is_good(folder / file.name, file):
        return
    if source := _local_copy(key, download, file):
        with _checked(file, folder) as out:
            out.writelines(content(*source))
    elif browser.SITE:
        site_copies.download_file(key, file, _checked(file, folder))
    else:
        from tokenlab.sources.downloads import download_file  # loads httpx

        download_file(download, file, _checked(file, folder))


def _get_repository(key: str, download: Download, folder: Path) -> None:
    """We do not know its files. The vocabulary comes last, and marks the folder complete."""
    if browser.SITE:
        raise site_copies.NotOffered
    from tokenlab.sources.downloads import Absent, named_templates

    if elsewhere := find(download.repository):
        files = _files_in(elsewhere)
    else:
        files = [*map(File, SETTINGS), *named_templates(download), *map(File, VOCABULARIES)]
    for file in files:
        try:
            _get(key, download, file, folder)
        except Absent:
            (folder / file.name).unlink(missing_ok=True)  # a page, where there is no such file
        if file.name in VOCABULARIES and _is_whole(folder, []):
            return
    raise Unavailable(
        f"the hub shows no tokenizer.json or SentencePiece model in {download.repository}.",
        "Check the name (for GGUF, download the file and give its path).",
    )


@contextmanager
def _checked(file: File, folder: Path) -> Iterator[BinaryIO]:
    """A draft, which gets the file's name only if it turns out to be that file."""
    for draft in folder.glob("." + "[0-9a-f]" * 16 + ".part"):
        with suppress(OSError):  # a killed process left it: one in use is written to often
            if time.time() - draft.stat().st_mtime > 3600:
                draft.unlink()
    with whole_file(folder / file.name) as out:
        yield out
        out.flush()
        if fault := file.fault(Path(out.name)):
            raise Unavailable(f"what came as {file.name} {fault}.", "Check the connection.")


def _local_copy(key: str, download: Download, file: File) -> tuple[Path, Tensor | None] | None:
    """A file of ours or of another library that is this one, or that holds its tensor."""
    for path in (shelf / key / file.name for shelf in shelves()):
        if is_good(path, file):
            return path, None
    snapshots = _snapshots(download, any_revision=bool(file.sha256))
    paths = [snapshot / download.name_at_home(file) for snapshot in snapshots]
    if download.url and (theirs := from_environment("TIKTOKEN_CACHE_DIR")):
        url = download.address(file).encode()  # tiktoken names a file after its address
        paths.append(theirs / hashlib.sha1(url, usedforsecurity=False).hexdigest())
    tensor = download.tensor
    return next(((path, tensor) for path in paths if is_good(path, file, tensor)), None)


def _snapshots(download: Download, any_revision: bool) -> list[Path]:
    """The repository's folders in the cache that Hugging Face's libraries share."""
    caches = from_environment("XDG_CACHE_HOME") or user_path("~/.cache")
    hub = from_environment("HF_HUB_CACHE") or from_environment("HUGGINGFACE_HUB_CACHE")
    hub = hub or (from_environment("HF_HOME") or caches / "huggingface") / "hub"
    home = hub / f"models--{download.repository.replace('/', '--')}"
    commit = download.revision
    try:
        if (branch := home / "refs" / commit).exists():
            commit = branch.read_text(encoding="ascii").strip()
        return [path for path in home.glob("snapshots/*") if any_revision or path.name == commit]
    except (OSError, ValueError):
        return []


def _last_resort(download: Download) -> Path | None:
    """A sound folder in Hugging Face's cache, though a network might bring a fuller one."""
    snapshots = _snapshots(download, any_revision=bool(download.files))
    return next((path for path in snapshots if _is_whole(path, download.files)), None)


def _cannot_get(name: str, files: Sequence[File], shelf: Path, error: Exception) -> NotFetched:
    cause = _flaw(look_up(name)[0], files) + getattr(error, "cause", str(error)).rstrip(".")
    advice = _advice(error, shelf, is_named=bool(files))
    command = "" if browser.SITE else f", then run `tokenlab fetch {name}`"
    failure = NotFetched(f"Cannot get {name}: {cause}.", advice and f"{advice}{command}.")
    failure.why = f"{cause}. {advice}" if advice else cause
    return failure


def _advice(error: Exception, shelf: Path, is_named: bool) -> str:
    """What to do, with no full stop."""
    if isinstance(error, site_copies.NotOffered):
        return "" if is_named else "Drag its tokenizer.json into the file list, and load that"
    advice = getattr(error, "advice", "")
    if browser.SITE:
        return f"{advice} Then try again".lstrip()
    if not isinstance(error, Unavailable) and shelf == cache_folder():
        return "Set TOKENLAB_CACHE to a folder that you can write to"
    return advice.rstrip(".") or "Mend that"


def _flaw(key: str, files: Sequence[File]) -> str:
    """Why the copy that the reader may be counting on was passed over."""
    models = from_environment("TOKENLAB_MODELS")
    with suppress(OSError):
        if models and not models.is_dir():
            return f"TOKENLAB_MODELS names {models}, which is not a folder, and "
        for folder in (shelf / key for shelf in shelves()):
            for file in files or _files_in(folder):
                path = folder / file.name
                if path.exists() and not is_good(path, file):
                    return f"{path} is cut off or is not the published file, and "
                if folder.parent == models and folder.is_dir() and not path.exists():
                    return f"{path} is missing, and "
    return ""
