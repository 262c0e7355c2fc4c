"""`tl.load`: from a name or a path to a tokenizer. And ours, which need no download."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

from tokenlab.errors import TokenlabError, Unavailable
from tokenlab.files import explaining, user_path
from tokenlab.formats.live_objects import from_live_object, library_of
from tokenlab.formats.reading import read_tokenizer
from tokenlab.pipeline.tokenizer import ByteTokenizer, CharTokenizer, Tokenizer
from tokenlab.pipeline.training import train_bpe, train_unigram, train_words
from tokenlab.sources import from_environment, store, texts
from tokenlab.sources.catalog import CATALOG, TEMPLATES, is_repository, look_up, suggestion
from tokenlab.sources.ollama_files import Layers, ollama_layers

FILE_ENDINGS = (".json", ".model", ".gguf", ".tiktoken", ".txt")


def load(name_or_path: str | os.PathLike[str] | object) -> Tokenizer:
    """A real or saved tokenizer.

    Give a folder or a file, a name such as "gpt2", a hub repository such as "Qwen/Qwen3-0.6B",
    or a local Ollama's model such as "ollama:gemma4:e4b". What is missing is downloaded once.
    Or give a live tokenizer of transformers, tokenizers, tiktoken or SentencePiece.
    """
    if library := library_of(name_or_path):
        return from_live_object(name_or_path, library)
    if not isinstance(name_or_path, str | os.PathLike) or not str(name_or_path).strip():
        raise TokenlabError(
            f'load takes a name such as "gpt2", a path or a library\'s tokenizer, '
            f"not {name_or_path!r:.80}."
        )
    name = os.fspath(name_or_path)
    path = user_path(name)
    if os.path.exists(path):
        return read_tokenizer(path)
    if isinstance(name_or_path, str):
        if name.startswith("ollama:"):
            layers = ollama_layers(name)
            return _named(layers[0][1], name, layers if len(layers) > 1 else ())
        if name in CATALOG:
            return _from_catalog(name)
        models = from_environment("TOKENLAB_MODELS")
        if models and os.path.exists(models / name):
            return _named(models / name, name)
        if name.startswith(("http://", "https://")):
            raise TokenlabError(
                f"{name!r:.200} is a web address.",
                "Give a hub repository as OWNER/NAME, such as 'Qwen/Qwen3-0.6B', or download the "
                "file and give its path.",
            )
        if not name.endswith(FILE_ENDINGS):
            if is_repository(name):
                return _from_hub(name)
            if "/" not in name and "\\" not in name:
                raise TokenlabError(
                    f"There is no tokenizer, file or folder named {name!r:.200}.", _advice(name)
                )
    raise TokenlabError(
        f"There is no file or folder at {str(path.absolute())!r:.300}.", "Check the path."
    )


def _advice(name: str) -> str:
    if re.fullmatch(r"[\w.-]{2,80}:[\w.-]{1,80}", name):  # as `ollama list` writes it
        return f"For a model in your Ollama, write 'ollama:{name}'."
    names = [known for known, download in CATALOG.items() if download.tokenizer]
    return f"{suggestion(name, names)} For another model, give its hub repository, as OWNER/NAME."


def _from_catalog(name: str) -> Tokenizer:
    if not CATALOG[name].tokenizer:
        raise TokenlabError(
            f"{name} is {CATALOG[name].description}, not a tokenizer.",
            "`tokenlab fetch --list` says what each name is.",
        )
    folder = store.locate(name, extras=False)
    checked = [f.name for f in CATALOG[name].files if store.is_good(folder / f.name, f)]
    # A stray file beside them, such as another model's template, must not count.
    has_strays = any(path.name not in checked for path in folder.iterdir())
    return _named(folder, name, tuple((n, folder / n) for n in checked) if has_strays else ())


def _from_hub(name: str) -> Tokenizer:
    key, _ = look_up(name)
    if key in CATALOG:
        return _from_catalog(key).with_name(name)
    try:
        return _named(store.locate(name), name)
    except Unavailable as error:  # it may have been a path, mistyped
        raise Unavailable(
            f"{name} is no folder here, so it is taken for a hub repository. {error.cause}",
            error.advice,
        ) from None


def _named(path: Path, name: str, layers: Layers = ()) -> Tokenizer:
    """The files are read once, for as long as they stay the same."""
    with explaining(path):
        files = sorted([*path.iterdir(), *path.glob(f"{TEMPLATES}/*")]) if path.is_dir() else [path]
        stamps = [(file.name, file.stat()) for file in files if file.is_file()]
    stamped = tuple((n, status.st_size, status.st_mtime_ns) for n, status in stamps)
    versions = _read_once(path, name, stamped, layers)
    original, shared = versions
    if shared.config != original.config:  # a caller has changed it, which must not reach the next
        shared = versions[1] = original.with_name(name)
    return shared


@cache
def _read_once(path: Path, name: str, stamps: object, layers: Layers) -> list[Tokenizer]:
    original = _read_together(layers, name) if layers else read_tokenizer(path, name)
    return [original, original.with_name(name)]


def _read_together(layers: Layers, name: str) -> Tokenizer:
    """Read just these files, under these names. Ollama's blobs are named by their checksums."""
    with tempfile.TemporaryDirectory() as folder:
        for file, blob in layers:
            with explaining(blob):
                shutil.copyfile(blob, Path(folder, file))
        try:
            return read_tokenizer(Path(folder), name)
        except TokenlabError as error:
            cause = error.cause.replace(folder + os.sep, f"{name}'s ")
            raise TokenlabError(cause, error.advice) from None


# Training takes up to a second, so each is made when first asked for, and then kept.
HOMEMADE: dict[str, Callable[[], Tokenizer]] = {
    "characters": cache(CharTokenizer),
    "bytes": cache(ByteTokenizer),
    "words": cache(lambda: train_words(texts.docs(), 4096)),
    "BPE": cache(lambda: train_bpe(texts.docs(), 4096)),
    "Unigram": cache(lambda: train_unigram(texts.docs(), 4096)),
}
