"""Find a model's tokenizer among the files that Ollama keeps. No server is asked."""

import json
import os
import re
from pathlib import Path
from typing import Any

from tokenlab.errors import TokenlabError, Unavailable
from tokenlab.sources import from_environment
from tokenlab.sources.catalog import suggestion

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
