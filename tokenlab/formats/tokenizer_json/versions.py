"""The two versions of tokenizer.json, and the keys that each may have.

`tokenizers` 1.0 writes version 2.0. It describes the same steps in other words, so we put them back
into the words of version 1.0 and have only one version to read.
"""

import re
from typing import Any

from tokenlab.formats.tokenizer_json.fields import (
    Json,
    brief,
    check_keys,
    choice,
    flattened,
    get,
    unsupported,
)
from tokenlab.formats.tokenizer_json.patterns import Untranslatable, to_oniguruma

FILE = "the file"
# We read each of these keys, or know that it changes no id. Any other might change one.
_FILE_KEYS = (
    "version truncation padding added_tokens normalizer pre_tokenizer post_processor decoder model"
)
_MODEL_KEYS = (
    "type vocab merges dropout unk_token unk_id continuing_subword_prefix end_of_word_suffix "
    "fuse_unk byte_fallback ignore_merges max_input_chars_per_word"
)
_TOKEN_KEYS = "id content single_word lstrip rstrip normalized special"
_STEP_KEYS = {
    "Prepend": "prepend",
    "Strip": "strip_left strip_right",
    "Replace": "pattern content",
    "BertNormalizer": "clean_text handle_chinese_chars strip_accents lowercase",
    "Precompiled": "precompiled_charsmap",
    "ByteLevel": "add_prefix_space trim_offsets use_regex",
    "Metaspace": "replacement str_rep add_prefix_space prepend_scheme split",
    "Split": "pattern behavior invert",
    "CharDelimiterSplit": "delimiter",
    "Punctuation": "behavior",
    "Digits": "individual_digits",
}
_LEFT_OUT: dict[str, Json] = {
    "Split": {"behavior": "Isolated"},
    "Digits": {"individual_digits": False},
}
# Rust's patterns read like Python's, but for classes within classes, set operations and these.
_OTHERWISE_IN_RUST = re.compile(r"\[[^]]*(\[|--|~~)|\\[<>Z]|\{,")


def in_version_1(spec: Json) -> Json:
    """The file in the words of version 1.0. An unknown version or key is refused."""
    if choice(spec, "version", ["1.0", "2.0"], "a tokenizer.json", "1.0") == "2.0":
        spec = _from_version_2(spec)
    check_keys(spec, _FILE_KEYS, FILE)
    check_keys(get(spec, "model", dict, FILE), _MODEL_KEYS, "the model")
    for token in get(spec, "added_tokens", list, FILE, []):
        check_keys(token, _TOKEN_KEYS, "an added token")
    return spec


def check_step_keys(step: Json) -> None:
    check_keys(step, "type " + _STEP_KEYS.get(step["type"], ""), f"the step {step['type']!r}")


def _from_version_2(spec: Json) -> Json:
    model, tokens = get(spec, "model", dict, FILE), get(spec, "added_tokens", list, FILE, [])
    normalizing = flattened(spec.get("normalizer"), "normalizers", "a normalizer")
    splitting = flattened(spec.get("pre_tokenizer"), "pretokenizers", "a pre-tokenizer")
    splitting = _with_marks(spec.get("piece_normalizer"), list(map(_step, splitting)))
    if get(model, "byte_level", bool, "the model", False):
        splitting.append({"type": "ByteLevel", "add_prefix_space": False, "use_regex": False})
    tokens = [_without(token, "control") for token in tokens]  # this flag changes no id
    return _without(spec, "piece_normalizer", "role_to_token") | {
        "model": _without(model, "byte_level"),
        "added_tokens": tokens,
        "normalizer": {"type": "Sequence", "normalizers": list(map(_step, normalizing))},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": splitting},
        "post_processor": _post_processor(spec.get("post_processor"), tokens),
    }


def _without(part: Any, *keys: str) -> Any:
    return {k: v for k, v in part.items() if k not in keys} if isinstance(part, dict) else part


def _step(step: Json) -> Json:
    step = _LEFT_OUT.get(step["type"], {}) | step
    given = get(step, "pattern", dict, "a step", {}).get("Regex")
    if not isinstance(given, dict):
        return step
    check_keys(given, "pattern syntax", "a pattern")
    pattern = get(given, "pattern", str, "a pattern")
    if choice(given, "syntax", ["oniguruma", "fancy_regex"], "a pattern") == "fancy_regex":
        try:
            if other := _OTHERWISE_IN_RUST.search(pattern):
                raise Untranslatable(other[1] or other[0])
            pattern = to_oniguruma(pattern).pattern.replace(r"(?=\n?\z)", r"\z")  # Rust's $
        except Untranslatable as error:
            raise unsupported(f"{error} in the pattern {brief(pattern)}") from None
    return step | {"pattern": {"Regex": pattern}}


def _with_marks(marking: Any, splitting: list[Json]) -> list[Json]:
    """A "piece normalizer" marks spaces before any split. Version 1.0 counts it as a split."""
    where = "the piece_normalizer"
    if marking is None:
        return splitting
    if choice(marking, "type", ["Metaspace", "PrefixSpace"], where) == "PrefixSpace":
        check_keys(marking, "type", where)
        return [{"type": "PrefixSpace"}, *splitting]
    check_keys(marking, "type replacement prepend whitespace_match", where)
    mark, prepend = get(marking, "replacement", str, where), get(marking, "prepend", str, where)
    at_marks = {"type": "Split", "pattern": {"String": mark}, "behavior": "MergedWithNext"}
    split = splitting[:1] in ([at_marks], [at_marks | {"invert": False}])
    metaspace = {"type": "Metaspace", "replacement": mark, "prepend_scheme": prepend}
    later = splitting[1:] if split else splitting
    steps = [metaspace | {"split": split}, *later]
    if choice(marking, "whitespace_match", ["only_space", "any_unicode"], where) == "only_space":
        return steps
    if prepend != "always" or not split:
        raise unsupported(f"{where} with 'any_unicode', unless every word starts a chunk,")
    return [{"type": "WhitespaceSplit"}, *steps]


def _post_processor(given: Any, tokens: list[Any]) -> Json | None:
    """We never apply it, but `save` writes it, and as version 1.0."""
    where = "the post_processor"
    if given is None:
        return None
    choice(given, "type", ["TemplateProcessing"], where)
    names = {get(t, "id", int, "an added token", None): t.get("content") for t in tokens}
    result: Json = {"type": "TemplateProcessing", "single": [], "pair": [], "special_tokens": {}}
    for key in ("single", "pair"):
        for piece in get(given, key, list, where):
            type_id = get(piece, "type_id", int, where, 0)
            if sequence := get(piece, "seq", str, where, None):
                result[key].append({"Sequence": {"id": sequence, "type_id": type_id}})
            for token_id in get(piece, "ids", list, where, []):
                name = str(names.get(get({"id": token_id}, "id", int, where), token_id))
                result["special_tokens"][name] = {"id": name, "ids": [token_id], "tokens": [name]}
                result[key].append({"SpecialToken": {"id": name, "type_id": type_id}})
    return result
