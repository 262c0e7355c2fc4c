"""Save a tokenizer as the files that `tl.load`, `tokenizers` and `AutoTokenizer` open."""

import json
import os
from pathlib import Path
from typing import Any

from tokenlab.errors import TokenlabError
from tokenlab.files import saving_into, user_path, whole_set, write_whole
from tokenlab.formats.reading import named_templates, read_tokenizer
from tokenlab.formats.tokenizer_json.files import from_json, to_json
from tokenlab.formats.tokenizer_json.settings import config_json
from tokenlab.pipeline.tokenizer import Tokenizer
from tokenlab.schemes.bpe import BPE

# Libraries read all of these, so one that an earlier tokenizer left would change the new one.
TOKENIZER_FILES = (
    *("tokenizer.json", "tokenizer_config.json", "vocab.json", "merges.txt", "vocab.txt"),
    *("chat_template.jinja", "special_tokens_map.json", "added_tokens.json", "tokenizer.model"),
)


def save(tok: Tokenizer, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
    """Write the tokenizer into a folder, or nothing at all if the files would give other ids."""
    if not isinstance(folder, str | os.PathLike) or folder == "":
        raise TokenlabError(f"save takes the path of a folder, not {folder!r}.")
    try:
        files = _files(tok)
    except TokenlabError as error:
        raise TokenlabError(f"Cannot save {tok.name}: {error}") from None
    folder = user_path(folder)
    with saving_into(folder):
        _write(tok, files, folder, overwrite)


def _write(tok: Tokenizer, files: dict[str, bytes], folder: Path, overwrite: bool) -> None:
    templates = [path.relative_to(folder).as_posix() for path in named_templates(folder)]
    names = [*TOKENIZER_FILES, *templates]
    present = {name: folder / name for name in names if (folder / name).exists()}
    differing = [name for name, path in present.items() if path.read_bytes() != files.get(name)]
    if differing == ["tokenizer.json"] and not overwrite and _says_the_same(folder, files, tok):
        return
    if differing and not overwrite:
        raise TokenlabError(
            f"{folder} already holds a different tokenizer ({', '.join(differing)}). "
            "Choose another folder, or pass overwrite=True to replace it."
        )
    with whole_set(folder, "tokenizer.json", names) as new:
        for name, data in files.items():
            write_whole(new / name, data)


def _says_the_same(folder: Path, files: dict[str, bytes], tok: Tokenizer) -> bool:
    """A tokenizer can be written in several ways, and another program may have used another."""
    try:
        saved = read_tokenizer(folder)
        spec = to_json(tok)  # plain bytes come back as BPE, so we compare with that form too
        same = to_json(saved) in (spec, to_json(from_json(spec, config_json(tok), tok.name)))
        return same and all((folder / name).exists() for name in files)
    except TokenlabError:
        return False


def _files(tok: Tokenizer) -> dict[str, bytes]:
    spec = to_json(tok)
    try:
        config = json.dumps(
            config_json(tok), ensure_ascii=False, indent=2, allow_nan=False
        ).encode()
    except (TypeError, ValueError) as error:
        raise TokenlabError(f"a setting does not fit JSON ({error}). Use plain values.") from None
    _check_same(tok, from_json(spec, json.loads(config), tok.name))
    files = {"tokenizer_config.json": config + b"\n"}
    model = spec["model"]
    # merges.txt has a line for each merge, and a space between its two halves.
    if model["type"] == "BPE" and set(" \r\n").isdisjoint("".join(map("".join, model["merges"]))):
        lines = ["#version: 0.2", *map(" ".join, model["merges"]), ""]
        vocab = model["vocab"] | {token.content: token.id for token in tok.added}
        files |= {
            "vocab.json": (_pretty(vocab, 1) + "\n").encode(),
            "merges.txt": "\n".join(lines).encode(),
        }
    return files | {"tokenizer.json": (_pretty(spec, 3) + "\n").encode()}


def _check_same(tok: Tokenizer, reopened: Tokenizer) -> None:
    """Our reader numbers tokens as the libraries do, so it shows what they would find."""
    contents = {token.content for token in tok.added}
    for token in set(reopened.added).symmetric_difference(tok.added):
        if token.content not in contents:
            raise TokenlabError(
                f"its settings name {token.content!r}, which is not an added token, and which "
                "`transformers` would add. "
                f"Call with_tokens([{token.content!r}], special=True) first."
            )
        raise TokenlabError(f"the added token {token.content!r} would change. Leave it out.")
    if isinstance(tok.scheme, BPE) and isinstance(reopened.scheme, BPE) and tok.scheme.whole_words:
        for token in tok.added:
            data = reopened.scheme.tokens.get(token.id, token.content.encode())
            if data not in (token.content.encode(), tok.scheme.tokens.get(token.id)):
                raise TokenlabError(
                    f"`tokenizers` would also take the bytes {data!r} for the added token "
                    f"{token.content!r}. Leave it out, or spell it in ASCII."
                )


def _pretty(value: Any, depth: int, indent: str = "\n") -> str:
    """JSON with one entry to a line, down to `depth`, so that people can read a vocabulary."""
    if not (depth and value and isinstance(value, dict | list)):
        return _compact(value)
    inner = indent + "  "
    if isinstance(value, list):
        return f"[{inner}{(',' + inner).join(map(_compact, value))}{indent}]"
    entries = (f"{_compact(key)}: {_pretty(v, depth - 1, inner)}" for key, v in value.items())
    return f"{{{inner}{(',' + inner).join(entries)}{indent}}}"


_compact = json.JSONEncoder(ensure_ascii=False).encode
