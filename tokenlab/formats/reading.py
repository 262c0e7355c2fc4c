"""Open a tokenizer from a folder or a file. Its first bytes tell the format, whatever its name."""

import json
import re
from collections.abc import Callable
from pathlib import Path

from tokenlab.errors import TokenlabError
from tokenlab.files import check_save_finished, explaining, read_whole
from tokenlab.formats.gguf import read_gguf
from tokenlab.formats.sentencepiece import read_sentencepiece
from tokenlab.formats.text import LFS_POINTER, as_text, in_place_of_file, opening
from tokenlab.formats.tiktoken import read_tiktoken
from tokenlab.formats.tokenizer_json.fields import Json, rounded_score
from tokenlab.formats.tokenizer_json.files import from_json
from tokenlab.formats.tokenizer_json.merges import parsed_in_blocks
from tokenlab.formats.tokenizer_json.settings import OTHER_TEMPLATES, class_of_model
from tokenlab.pipeline.tokenizer import Tokenizer, build_tables

LARGEST_JSON = 256 * 2**20  # Gemma 4's tokenizer.json has 32 MB
SUFFIXES = (".model", ".tiktoken", ".gguf")
_FORMATS = "a tokenizer.json, a SentencePiece .model, a .tiktoken or a .gguf file"
_BARE_LISTS = ("vocab.json", "merges.txt", "vocab.txt")


def read_tokenizer(path: Path, name: str | None = None) -> Tokenizer:
    """The tokenizer in a folder, or in a file of any supported format."""
    path = Path(path)
    with explaining(path):
        if path.is_dir():
            check_save_finished(path, "tokenizer.json")
        file = _file_in(path) if path.is_dir() else path
        named_by_folder = path.is_dir() or file.name == "tokenizer.json"
        name = name or (file.absolute().parent.name if named_by_folder else file.stem)
        tokenizer = _read_file(file, name)
        build_tables(tokenizer)
    return tokenizer


def _file_in(folder: Path) -> Path:
    if (folder / "tokenizer.json").exists():
        return folder / "tokenizer.json"
    # macOS leaves a hidden twin of every file on a USB stick.
    found = sorted(f.name for f in folder.iterdir() if f.suffix in SUFFIXES and f.name[0] != ".")
    if len(found) > 1:
        raise TokenlabError(
            f"{folder} holds several tokenizers: {', '.join(found)}. Name one file."
        )
    if not found:
        if (folder / "tekken.json").is_file():
            return folder / "tekken.json"  # to be refused for what it is
        for name in _BARE_LISTS:
            _refuse_bare_list(folder / name)
        raise TokenlabError(f"{folder} holds no tokenizer. It needs {_FORMATS}.")
    return folder / found[0]


def _refuse_bare_list(path: Path) -> None:
    """Older models, and our own `save`, have these files too. They are sound, but not enough."""
    if path.name in _BARE_LISTS and path.is_file():
        advice = (
            "Give the folder that holds it."
            if path.with_name("tokenizer.json").exists()
            else "Get the model's tokenizer.json; `save_pretrained` in transformers writes one."
        )
        raise TokenlabError(
            f"{path} is only part of a tokenizer: it does not say how to split text. {advice}"
        )


def _read_file(path: Path, name: str) -> Tokenizer:
    start = _checked_start(path)
    if start.startswith(b"GGUF"):
        return read_gguf(path, name)
    if re.match(rb"\n[\x00-\xff][\x00-\x7f]?\n", start) and path.suffix != ".json":
        return read_sentencepiece(path, name)  # it starts with a piece within a piece
    if opening(start).startswith(("{", "[")):
        return _read_json_tokenizer(path, name)
    if re.match(r"[A-Za-z0-9+/]{2,}=* \d+\s", opening(start)):  # a token in base64, and its rank
        return read_tiktoken(path, name)
    _refuse_bare_list(path)
    raise TokenlabError(f"{path} is not a tokenizer file, or is damaged. Give {_FORMATS}.")


def _checked_start(path: Path) -> bytes:
    """The file's first bytes, unless they show one of the usual ways for a download to fail."""
    if path.exists() and not path.is_file():
        raise TokenlabError(f"{path} is not a file. Give {_FORMATS}.")
    with path.open("rb") as file:
        start = file.read(4096)
    if not opening(start) and len(start) < 4096:
        raise TokenlabError(f"{path} is empty. Download or save it again.")
    if (found := in_place_of_file(start)) == LFS_POINTER:
        raise TokenlabError(f"{path} is {found}. Run `git lfs pull` in its folder.")
    if found and path.suffix != ".jinja":
        raise TokenlabError(f"{path} is {found}. Download the raw file again.")
    return start


def _read_json_tokenizer(path: Path, name: str) -> Tokenizer:
    spec = parsed_in_blocks(_bytes(path)) or _json_object(path, rounded_score)
    if not isinstance(spec.get("model"), dict):
        _refuse_bare_list(path)
        if isinstance(spec.get("vocab"), list) and isinstance(spec.get("config"), dict):
            raise TokenlabError(
                f"{path} is in Mistral's Tekken format, which tokenlab does not read. "
                "Load the tokenizer.json of the same model, if it has one."
            )
        raise TokenlabError(
            f'{path} is JSON, but no tokenizer: it has no "model" object. '
            "Give the model's tokenizer.json, or the folder that holds it."
        )
    config = _settings(path.parent) if path.name == "tokenizer.json" else {}
    try:
        return from_json(spec, config, name)
    except TokenlabError as error:
        raise TokenlabError(f"{path}: {error}") from None


def _settings(folder: Path) -> Json:
    config: Json = {}
    for name in ("special_tokens_map.json", "tokenizer_config.json"):  # the later one wins
        if (folder / name).exists():
            config |= _json_object(folder / name)
    if not config.get("tokenizer_class") and (folder / "config.json").exists():
        config["tokenizer_class"] = class_of_model(_json_object(folder / "config.json"))
    # If there is any file with a template, transformers ignores those in the settings.
    files = {"default": folder / "chat_template.jinja"}
    files |= {path.stem: path for path in named_templates(folder)}
    templates = {name: _text(path) for name, path in files.items() if path.exists()}
    if templates:
        templates = {name: text.replace("\r\n", "\n") for name, text in templates.items()}
        config["chat_template"] = templates.pop("default", None)
    if templates:
        config[OTHER_TEMPLATES] = templates
    return config


def named_templates(folder: Path) -> list[Path]:
    return sorted(folder.glob("additional_chat_templates/[!.]*.jinja"))


def _bytes(path: Path) -> bytes:
    _checked_start(path)
    return read_whole(path, LARGEST_JSON, "That is too large for a tokenizer. Check the path.")


def _text(path: Path) -> str:
    try:
        return as_text(_bytes(path), newline="\n").read()
    except UnicodeDecodeError as error:
        if error.end == len(error.object):
            raise TokenlabError(f"{path} is cut off. Download or save it again.") from None
        raise TokenlabError(
            f"{path} is not UTF-8 at byte {error.start:,}. Download it again, or save it as UTF-8."
        ) from None


def _json_object(path: Path, parse_float: Callable[[str], float] = float) -> Json:
    text = _text(path)
    try:
        parsed = json.loads(text, parse_float=parse_float)
    except json.JSONDecodeError as error:
        cut = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
        cut = cut or (len(text) - error.pos < 6 and not text.rstrip().endswith("}"))
        problem = f"not valid JSON ({error.msg})"
        if cut and error.msg != "Extra data":
            problem = "cut off"
        raise TokenlabError(
            f"{path} is {problem} at line {error.lineno:,}, column {error.colno:,}. "
            "Download or save it again."
        ) from None
    except (RecursionError, ValueError):  # endless nesting, or a number with thousands of digits
        parsed = None
    if not isinstance(parsed, dict):
        raise TokenlabError(f"{path} is not a tokenizer's JSON object. Give the model's own file.")
    return parsed
