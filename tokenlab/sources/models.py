"""`tl.load`: from a name or a path to a tokenizer. And ours, which need no download."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from tokenlab.errors import TokenlabError, Unavailable
from tokenlab.files import explaining, user_path
from tokenlab.formats.live_objects import from_live_object, library_of
from tokenlab.formats.reading import read_tokenizer
from tokenlab.pipeline.tokenizer import ByteTokenizer, CharTokenizer, Tokenizer
from tokenlab.pipeline.training import train_bpe, train_unigram, train_words
from tokenlab.sources import from_environment, store, texts
from tokenlab.sources.catalog import CATALOG, TEMPLATES, is_repository, look_up, suggestion

FILE_ENDINGS = (".json", ".model", ".gguf", ".tiktoken", ".txt")
MODEL_LAYER = "application/vnd.ollama.image.model"
# A model for MLX has no GGUF file. It keeps its source's files, each as a layer with that name.
NAMED_LAYERS = (
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
)
MANIFEST_FOLDERS = ("manifests-v2", "manifests")  # Ollama looks in this order
DEFAULT_PLACE = [("registry.ollama.ai", "ollama.com"), ("library",)]
SERVICE_FOLDER = Path("/usr/share/ollama/.ollama/models")  # where Linux's service keeps them
_NAME = re.compile(r"((?:\w[\w.-]*/){0,2}\w[\w.-]*)(?::(\w[\w.-]*))?", re.ASCII)

Layers = tuple[tuple[str, Path], ...]  # each file's name, and where it is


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


def ollama_layers(name: str) -> Layers:
    """The tokenizer's files for a model as `ollama list` names it, found with no server asked."""
    match = _NAME.fullmatch(name.removeprefix("ollama:")) or _NAME.fullmatch(name)
    if not match:
        raise TokenlabError(
            f"{name!r:.80} is not an Ollama model's name.", "Write it like gemma4:e4b."
        )
    wanted = _short_name([*match[1].split("/"), match[2] or "latest"])
    chosen = from_environment("OLLAMA_MODELS")
    folders = [chosen] if chosen else [Path.home() / ".ollama" / "models", SERVICE_FOLDER]
    installed: list[str] = []
    forbidden: list[OSError] = []
    for root in (folder / layout for folder in folders for layout in MANIFEST_FOLDERS):
        for parent, _, tags in os.walk(root, onerror=forbidden.append):
            for manifest in (Path(parent, tag) for tag in tags if not tag.startswith(".")):
                if os.path.exists(manifest):  # a tag may be a link to a blob that is gone
                    installed.append(_short_name([*manifest.relative_to(root).parts]))
                    if installed[-1].lower() == wanted.lower():
                        return _tokenizer_layers(manifest, root.parent / "blobs", wanted)
    for error in forbidden:
        if isinstance(error, PermissionError):
            raise Unavailable(
                f"You may not read {error.filename}, where Ollama keeps its models.",
                "Join the group that owns it, or set OLLAMA_MODELS to a copy.",
            )
    raise Unavailable(
        f"Ollama has no model {wanted} in {' or '.join(map(str, folders))}.",
        f"Run `ollama pull {wanted}`, or set OLLAMA_MODELS to the folder that holds it."
        + (f" {suggestion(wanted, sorted(set(installed)))}" if installed else ""),
    )


def _short_name(parts: list[str]) -> str:
    """Host, namespace, model and tag, without the parts that Ollama leaves unsaid."""
    for defaults in DEFAULT_PLACE:
        if len(parts) > 2 and parts[0] in defaults:
            parts = parts[1:]
    return f"{'/'.join(parts[:-1])}:{parts[-1]}"


def _tokenizer_layers(manifest: Path, blobs: Path, name: str) -> Layers:
    def blob(entry: Any) -> Path:
        if not re.fullmatch(r"sha256[:-][0-9a-f]{64}", entry["digest"]):
            raise ValueError
        return blobs / entry["digest"].replace(":", "-")

    try:
        tag = json.loads(manifest.read_bytes())
        # A tag may list a build for each way to run the model. Not all of them need be here.
        listed = tag.get("manifests") or [tag]
        builds = [build for build in listed if "digest" not in build or blob(build).is_file()]
        choices: list[Layers] = []
        for build in builds:
            described = json.loads(blob(build).read_bytes()) if "digest" in build else build
            layers = described["layers"] or []
            named = {layer.get("name"): layer for layer in layers}
            if "tokenizer.json" in named:  # first, as it says how to split text. GGUF may not
                choices.insert(0, tuple((n, blob(named[n])) for n in NAMED_LAYERS if n in named))
            for layer in layers:
                if layer["mediaType"] == MODEL_LAYER:
                    choices.append((("model.gguf", blob(layer)),))
        for choice in choices:
            if all(path.is_file() for _, path in choice):
                return choice
        if builds and not choices:
            raise Unavailable(
                f"Ollama's {name} has no GGUF file and no tokenizer.json on this machine, as with "
                "a cloud model.",
                "Pull a model that runs locally.",
            )
        problem = "names a file that is not there"
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        problem = "cannot be read"
    raise Unavailable(
        f"Ollama's manifest {manifest} {problem}.", f"Run `ollama pull {name}` again."
    )


# Training takes up to a second, so each is made when first asked for, and then kept.
HOMEMADE: dict[str, Callable[[], Tokenizer]] = {
    "characters": cache(CharTokenizer),
    "bytes": cache(ByteTokenizer),
    "words": cache(lambda: train_words(texts.docs(), 4096)),
    "BPE": cache(lambda: train_bpe(texts.docs(), 4096)),
    "Unigram": cache(lambda: train_unigram(texts.docs(), 4096)),
}
