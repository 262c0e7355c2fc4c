"""Read what people paste: ids, JSON, or a value as Python printed it."""

import ast
import json
import re
from typing import Any

from tokenlab.errors import TokenlabError, checked_text

MOST_CHARACTERS = 40_000_000  # Ollama streams about 100 for each token
# What Python, NumPy and PyTorch print round a list, and the key that Ollama gives it.
_WRAPPING = re.compile(
    r"""\A\W{0,3}(?:context|input_ids|ids)["']?\s*[:=]
        | \b(?:(?:np|torch)\.)?(?:array|tensor|int\d\d)(?=\()
        | \b(?:dtype|device)=[\w.:']+ | \bshape=\([\d, ]*\)""",
    re.VERBOSE,
)
_ONLY_IDS = re.compile(r"(?:[][(){}\s,;，、]|-?[0-9]++|\.{3,}+|…)*+")
_ID = re.compile(r"-?[0-9]+|\.{3,}|…+")
_JSON_START = re.compile(r'\[?\s*\{\s*"')
# How Python prints a reply or messages: as dicts, or as the objects of the package `ollama`.
_PYTHON_START = re.compile(
    r"""\[?\s*\{\s*'(?:model|context|created_at|done|error|response|messages?|role|content)':
        | (?:Generate|Chat)Response\( | model='[^']*'\ created_at=""",
    re.VERBOSE,
)
_STRING_OR_GAP = re.compile(r"""('(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+")|(?<!,) (?=\w+=)""")


def read_pasted(text: str) -> Any:
    """A list of ids, in which ... marks a gap; a value in JSON or Python; or else the text."""
    if len(text) > MOST_CHARACTERS:
        raise TokenlabError(f"That is over {MOST_CHARACTERS:,} characters.", "Paste a part of it.")
    trimmed = checked_text(text).strip().removeprefix("\ufeff")
    if _JSON_START.match(trimmed):
        values = _json_values(trimmed)
        return values[0] if len(values) == 1 else values
    bare = _WRAPPING.sub(" ", trimmed)
    if _ONLY_IDS.fullmatch(bare) and re.search(r"[0-9]|\[\s*\]", bare):
        if re.search(r"[0-9]{19}", bare):
            raise TokenlabError(
                "One of these numbers is too long for an id.", "Put commas between."
            )
        return [int(found) if found[-1].isdigit() else ... for found in _ID.findall(bare)]
    if _PYTHON_START.match(trimmed):
        values = _python_values(trimmed)
        return values[0] if len(values) == 1 else values
    if trimmed.startswith("<Reply of "):
        raise TokenlabError("This short form of a reply has no ids.", "Paste what reply.raw shows.")
    if re.match(r"\[\s*[0-9]+\s*,\s*[0-9]", trimmed):
        end = _ONLY_IDS.match(bare).end()  # type: ignore[union-attr]  # it matches "" too
        raise TokenlabError(f"This list of ids has {bare[end : end + 20]!r} in it.", "Remove that.")
    return text


def _json_values(text: str) -> list[Any]:
    """A stream is one value after another."""
    decoder, space = json.JSONDecoder(strict=False), re.compile(r"\s*")
    values, place = [], 0
    while place < len(text):
        try:
            value, place = decoder.raw_decode(text, place)
        except (ValueError, RecursionError) as error:
            where = ""
            if isinstance(error, json.JSONDecodeError):
                where = f" at line {error.lineno}, character {error.colno}"
            raise TokenlabError(
                f"This JSON cannot be read{where}.",
                "Check that it is complete, or give only the ids.",
            ) from None
        values.append(value)
        place = space.match(text, place).end()  # type: ignore[union-attr]
    return values


def _python_values(text: str) -> list[Any]:
    """The text is only parsed, and never run."""
    if text.startswith("model="):  # print() leaves out the class's name and the commas
        lines = _STRING_OR_GAP.sub(lambda found: found[1] or ", ", text).split("\n")
        text = "\n".join(f"Reply({line})" for line in lines if line.strip())
    try:
        return [_literal(getattr(line, "value", line)) for line in ast.parse(text).body]
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise TokenlabError(
            "This looks like a value that Python printed, but it cannot be read.",
            "Check that it is complete, or give only the ids.",
        ) from None


def _literal(node: Any) -> Any:
    """A printed object, such as Message(role='user'), becomes a dict of its fields."""
    if isinstance(node, ast.Call) and not node.args:
        fields = {keyword.arg: _literal(keyword.value) for keyword in node.keywords}
        return {name: value for name, value in fields.items() if value is not None}
    if isinstance(node, ast.List):
        return list(map(_literal, node.elts))
    if isinstance(node, ast.Dict):
        return dict(zip(map(_literal, node.keys), map(_literal, node.values)))
    return ast.literal_eval(node)
