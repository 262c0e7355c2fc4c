"""The normalizers, pre-tokenizers and decoders of a tokenizer.json as our steps, and back."""

import base64
import re
from collections.abc import Iterator
from typing import Any

import regex

from tokenlab.errors import TokenlabError
from tokenlab.formats.tokenizer_json.fields import (
    Json,
    brief,
    choice,
    get,
    inexpressible,
    malformed,
    unsupported,
)
from tokenlab.formats.tokenizer_json.patterns import (
    Translation,
    Untranslatable,
    from_oniguruma,
    to_oniguruma,
)
from tokenlab.formats.tokenizer_json.post_processors import post_processor_json
from tokenlab.formats.tokenizer_json.splitting import BEHAVIOURS, SplitAt
from tokenlab.formats.tokenizer_json.tables import Precompiled, Table
from tokenlab.formats.tokenizer_json.unicode_forms import UnicodeForm
from tokenlab.pipeline.characters import class_of
from tokenlab.pipeline.decoders import Decoder, MarkedSpaces, SpaceBetween, SpacedPieces
from tokenlab.pipeline.normalizers import Prepend, Replace, Strip
from tokenlab.pipeline.patterns import GPT2, NAMED, WELL_KNOWN, ByPattern
from tokenlab.pipeline.pre_tokenizers import AtWhitespace, Keep, SplitBefore, StartWith
from tokenlab.pipeline.steps import Rewrite, Split, Step
from tokenlab.pipeline.superbpe import NUMBERS
from tokenlab.pipeline.tokenizer import Tokenizer
from tokenlab.pipeline.training import BYTE_LOOKALIKE, WORD_PATTERN
from tokenlab.schemes.bpe import BPE
from tokenlab.schemes.byte import Bytes, byte_piece
from tokenlab.schemes.unigram import Unigram

# The pre-tokenizers that always do the same, with the step for each.
_FIXED: list[tuple[Json, Step]] = [
    ({"type": "Whitespace"}, Keep("split into words", r"\w+|[^\w\s]+")),
    ({"type": "WhitespaceSplit"}, AtWhitespace()),
    ({"type": "BertPreTokenizer"}, AtWhitespace(and_punctuation=True)),
    ({"type": "Digits", "individual_digits": True}, Keep("split off digits", r"\p{N}|\P{N}+")),
    ({"type": "Digits", "individual_digits": False}, Keep("split off digits", r"\p{N}+|\P{N}+")),
]
# Tests show that `tokenizers` accepts these, so saving them does not need the library.
_OUR_PATTERNS = {*WELL_KNOWN, BYTE_LOOKALIKE, NUMBERS, WORD_PATTERN}


def normalizer(step: Json) -> list[Step]:
    kind = step["type"]
    where = f"the normalizer {brief(kind)}"
    if kind in ("NFC", "NFD", "NFKC", "NFKD"):
        return [UnicodeForm(kind)]
    if kind in ("Lowercase", "StripAccents", "Nmt"):
        return [Table(kind)]
    if kind == "Prepend":
        return [Prepend(get(step, "prepend", str, where))]
    if kind == "Strip":
        return [
            Strip(side) for side in ("left", "right") if get(step, f"strip_{side}", bool, where)
        ]
    if kind == "Replace":
        (pattern, may_be_empty), literal = _pattern(step, where)
        if may_be_empty:
            raise unsupported(f"{where} with a pattern that may match nothing")
        return [Replace(pattern, get(step, "content", str, where), literal)]
    if kind == "BertNormalizer":
        flags = ("clean_text", "handle_chinese_chars", "lowercase")
        accents = {"strip_accents": get(step, "strip_accents", bool, where, None)}
        return [Table(kind, {flag: get(step, flag, bool, where) for flag in flags} | accents)]
    if kind != "Precompiled":
        raise unsupported(where)
    encoded = get(step, "precompiled_charsmap", str, where)
    try:
        Precompiled(base64.b64decode(encoded, validate=True))
    except ValueError as error:
        raise malformed(f"the table of {where} is damaged") from error
    return [Table(kind, {"precompiled_charsmap": encoded})]


def pre_tokenizer(step: Json) -> list[Step]:
    kind = step["type"]
    where = f"the pre-tokenizer {brief(kind)}"
    if kind == "ByteLevel":  # the scheme works on bytes, so nothing needs rewriting as Ġ
        parts = {"add_prefix_space": StartWith(" "), "use_regex": ByPattern(GPT2)}
        return [part for key, part in parts.items() if get(step, key, bool, where, True)]
    if kind == "PrefixSpace":
        return [StartWith(" ")]
    if kind == "Metaspace":
        mark, prepend = metaspace_settings(step)
        start = [] if prepend == "never" else [StartWith(mark, first_only=prepend == "first")]
        split = [SplitBefore(mark)] if get(step, "split", bool, where, True) else []
        return [Replace(" ", mark), *start, *split]
    if kind == "Split":
        behaviour = choice(step, "behavior", BEHAVIOURS, where)
        (pattern, may_be_empty), literal = _pattern(step, where)
        invert = get(step, "invert", bool, where, False)
        # A well-known pattern matches everything, so keeping only its matches drops nothing.
        keeps_all = pattern in WELL_KNOWN and behaviour == "Removed" and invert
        if not literal and (keeps_all or (behaviour == "Isolated" and not may_be_empty)):
            return [ByPattern(pattern)]
        return [SplitAt(pattern, behaviour, invert, literal)]
    if kind == "CharDelimiterSplit":
        return [SplitAt(get(step, "delimiter", str, where), "Removed", literal=True)]
    if kind == "Punctuation":
        behaviour = choice(step, "behavior", BEHAVIOURS, where, "Isolated")
        return [SplitAt(f"[{class_of('punctuation')}]", behaviour, name="split at punctuation")]
    if kind == "Digits":
        get(step, "individual_digits", bool, where)
    if fixed := [ours for theirs, ours in _FIXED if theirs.items() <= step.items()]:
        return fixed
    raise unsupported(where)


def _pattern(step: Json, where: str) -> tuple[Translation, bool]:
    """The step's pattern, in Python's syntax, and whether it is plain text instead."""
    given = get(step, "pattern", dict, where)
    if (literal := get(given, "String", str, where, None)) is not None:
        return Translation(literal, not literal), True
    source = get(given, "Regex", str, f"the pattern of {where}")
    try:
        translation = from_oniguruma(source)
        regex.compile(translation.pattern)
    except Untranslatable as error:
        raise unsupported(f"{error} in the pattern {brief(source)} of {where}") from None
    except (regex.error, ValueError) as error:
        raise malformed(f"the pattern {brief(source)} of {where} is invalid: {error}") from None
    return translation, False


def metaspace_settings(step: Json) -> tuple[str, str]:
    """The mark for a space, and when one goes before the text. Old files say that with a flag."""
    mark = get(step, "replacement", str, "Metaspace")
    if len(mark) != 1:
        raise malformed(f"the replacement of Metaspace must be one character, not {brief(mark)}")
    if not get(step, "add_prefix_space", bool, "Metaspace", True):
        return mark, choice(step, "prepend_scheme", ["never"], "Metaspace", "never")
    return mark, choice(step, "prepend_scheme", ["always", "first", "never"], "Metaspace", "always")


def check_order(normalizing: list[Json], splitting: list[Json]) -> None:
    """Refuse steps that we reproduce one by one, but not in this order."""
    for index, step in enumerate(splitting):
        if step["type"] == "ByteLevel" and (later := splitting[index + 1 :]):
            # It would see the stand-ins for bytes, and could cut inside a character.
            raise unsupported(f"the pre-tokenizer {later[0]['type']!r} after 'ByteLevel'")
        if step["type"] == "Metaspace" and metaspace_settings(step)[1] == "first":
            # `tokenizers` asks where a chunk stood in the original, and we whether it comes first.
            harmless: tuple[str, ...]
            if splitting[:index]:
                harmless = () if normalizing else ("Split", "Digits", "Punctuation")
            else:
                harmless = ("NFC", "NFD", "NFKC", "NFKD", "Lowercase", "Prepend")
            for earlier in normalizing + splitting[:index]:
                if earlier["type"] not in harmless or earlier.get("behavior") == "Removed":
                    raise unsupported(
                        f"Metaspace's prepend_scheme 'first' after {earlier['type']!r}"
                    )


def decoder(steps: list[Json] | None, byte_level: bool) -> Decoder:
    if steps is None:
        return SpacedPieces()
    kinds, where = [step["type"] for step in steps], "the decoder"
    if kinds == ["ByteLevel"] and byte_level:
        return Decoder()
    if kinds == ["WordPiece"]:
        return SpacedPieces(
            get(steps[0], "prefix", str, where), get(steps[0], "cleanup", bool, where)
        )
    rest, settings = list(steps), dict[str, Any](mark=None)

    def taken(kind: str) -> Json | None:
        return rest.pop(0) if rest and rest[0]["type"] == kind else None

    # SentencePiece's steps, each of them optional, in the order in which models have them.
    if step := taken("Metaspace"):
        mark, prepend = metaspace_settings(step)
        settings |= {"mark": mark, "strip_marks": prepend != "never"}
    elif step := taken("Replace"):
        mark = get(get(step, "pattern", dict, where), "String", str, where, "")
        if len(mark) != 1 or mark.isascii() or step.get("content") != " ":
            raise unsupported("a decoder 'Replace' that does not turn a mark into a space")
        settings["mark"] = mark
    settings["raw_bytes"] = bool(taken("ByteFallback"))
    if taken("Fuse") and (step := taken("Strip")):
        if (step.get("content"), step.get("start"), step.get("stop")) != (" ", 1, 0):
            raise unsupported("a decoder 'Strip' that removes more than the first space")
        settings["strip_space"] = True
    if rest or byte_level:
        kind = "a byte-level" if byte_level else "this"
        raise unsupported(f"the decoder {brief(' + '.join(kinds))} for {kind} model")
    return MarkedSpaces(**settings)


def stages_json(tok: Tokenizer) -> Json:
    """The way back: the tokenizer's steps as a file describes them."""
    scheme, steps = tok.scheme, list(tok.pre_tokenizers)
    if isinstance(scheme, Unigram) and scheme.byte_ids and byte_piece(0x41) not in scheme.scores:
        steps += _cut_at_byte_lookalikes(scheme, steps)
    byte_level = None
    if isinstance(scheme, Bytes) or (isinstance(scheme, BPE) and scheme.byte_level):
        use_regex = _taken(steps, -1, ByPattern(GPT2))
        prefix = _taken(steps, -1, StartWith(" "))
        byte_level = {"type": "ByteLevel", "add_prefix_space": prefix, "trim_offsets": False}
        byte_level |= {"use_regex": use_regex}
    splitting = [*_pre_tokenizers_json(steps), *([byte_level] if byte_level else [])]
    return {
        "normalizer": _sequence("normalizers", list(map(_normalizer_json, tok.normalizers))),
        "pre_tokenizer": _sequence("pretokenizers", splitting),
        "post_processor": post_processor_json(tok),
        "decoder": _decoder_json(tok.decoder, byte_level),
    }


def _taken(steps: list[Step], place: int, step: Step) -> bool:
    """Whether this step stood at that place. If so, it has left the list."""
    found = bool(steps) and steps[place] == step
    if found:
        del steps[place]
    return found


def _cut_at_byte_lookalikes(scheme: Unigram, steps: list[Step]) -> list[Step]:
    """`tokenizers` takes the text <0x41> for the byte token, unless a step cuts it apart."""
    if any(ByPattern(pattern) in steps for pattern in (*NAMED.values(), BYTE_LOOKALIKE)):
        return []
    if any("<" in piece for piece in scheme.scores.keys() - {"<"}):
        raise inexpressible("that the text <0x41> is no byte token with these pre-tokenizers")
    return [ByPattern(BYTE_LOOKALIKE)]  # no piece crosses this cut, so it changes no id


def _sequence(members: str, steps: list[Json]) -> Json | None:
    return {"type": "Sequence", members: steps} if len(steps) > 1 else next(iter(steps), None)


def _normalizer_json(step: Step) -> Json:
    match step:
        case UnicodeForm(name):
            return {"type": name}
        case Table(name, settings):
            return {"type": name} | settings
        case Prepend(prefix):
            return {"type": "Prepend", "prepend": prefix}
        case Strip(side):
            return {"type": "Strip", "strip_left": side == "left", "strip_right": side != "left"}
        case Replace(old, new, literal):
            return {"type": "Replace", "pattern": _pattern_json(old, literal), "content": new}
    raise _unwritable(step)


def _pre_tokenizers_json(steps: list[Step]) -> Iterator[Json]:
    while steps:
        step = steps.pop(0)
        match step:
            case _ if fixed := [theirs for theirs, ours in _FIXED if ours == step]:
                yield fixed[0]
            case Replace(" ", mark, True):  # with the two steps that may follow, it is Metaspace
                prepend = "never"
                if _taken(steps, 0, StartWith(mark)):
                    prepend = "always"
                elif _taken(steps, 0, StartWith(mark, first_only=True)):
                    prepend = "first"
                yield _metaspace(mark, prepend, split=_taken(steps, 0, SplitBefore(mark)))
            case SplitAt(pattern, behaviour, False) if pattern == f"[{class_of('punctuation')}]":
                yield {"type": "Punctuation", "behavior": behaviour}
            case SplitAt(pattern, behaviour, invert, literal):
                yield _split(_pattern_json(pattern, literal), behaviour, invert)
            case Keep(_, pattern):
                yield _split(_pattern_json(pattern, by_python=True), "Removed", True)
            case ByPattern(pattern):
                yield _split(_pattern_json(pattern, by_python=True), "Isolated", False)
            case _:
                raise _unwritable(step)


def _metaspace(mark: str, prepend: str, split: bool = True) -> Json:
    return {"type": "Metaspace", "replacement": mark, "prepend_scheme": prepend, "split": split}


def _split(pattern: Json, behaviour: str, invert: bool) -> Json:
    return {"type": "Split", "pattern": pattern, "behavior": behaviour, "invert": invert}


def _pattern_json(pattern: str, literal: bool = False, by_python: bool = False) -> Json:
    """`by_python` says that the step goes from one match to the next in Python's own way."""
    if literal:
        return {"String": pattern}
    advice = 'Train with another pattern, such as "gpt4".'
    try:
        translated, may_be_empty = to_oniguruma(pattern)
    except Untranslatable as error:
        raise TokenlabError(
            f"`tokenizers` may read {error} in the pattern {pattern!r} differently. {advice}"
        ) from None
    if pattern not in _OUR_PATTERNS and (objection := _objection(translated)):
        raise TokenlabError(f"`tokenizers` {objection}. {advice}")
    # Without a choice or a lazy repeat, an empty match comes last, and both engines move on alike.
    if by_python and may_be_empty and re.search(r"\||[*+?}]\?", pattern):
        raise TokenlabError(
            f"the pattern {pattern!r} can match empty text, where `tokenizers` splits differently. "
            "Train with one that cannot: write + for *."
        )
    return {"Regex": translated}


def _objection(pattern: str) -> str | None:
    """Only the library knows every limit of its engine, such as those on a lookbehind."""
    try:
        from tokenizers import Regex

        Regex(pattern)
    except ImportError:
        return f"must check the pattern {pattern!r}, but is not installed here"
    except Exception as error:  # `tokenizers` raises nothing more specific
        return f"rejects the pattern {pattern!r} ({error})"
    return None


def _decoder_json(decoder: Decoder, byte_level: Json | None) -> Json | None:
    if decoder in (SpaceBetween(), SpacedPieces()):
        return None
    if type(decoder) is SpacedPieces:
        return {"type": "WordPiece", "prefix": decoder.prefix, "cleanup": decoder.clean_up}
    if decoder == Decoder() and byte_level:
        return byte_level
    decoder = MarkedSpaces(mark=None) if decoder == Decoder() else decoder
    if type(decoder) is not MarkedSpaces:
        raise inexpressible("its decoder")
    steps: list[Json] = []
    if (mark := decoder.mark) and (decoder.strip_marks or mark.isascii()):
        steps.append(_metaspace(mark, "always" if decoder.strip_marks else "never"))
    elif mark:
        steps.append({"type": "Replace", "pattern": {"String": mark}, "content": " "})
    if decoder.raw_bytes:
        steps.append({"type": "ByteFallback"})
    if decoder.raw_bytes or decoder.strip_space or not steps:
        steps.append({"type": "Fuse"})
    if decoder.strip_space:
        steps.append({"type": "Strip", "content": " ", "start": 1, "stop": 0})
    return _sequence("decoders", steps)


def _unwritable(step: Step) -> TokenlabError:
    if isinstance(step, Rewrite | Split):
        return TokenlabError(
            f"its step {step.name!r} is a Python function, which no tokenizer file can hold. "
            "Save it without that step, and call the function on your text yourself."
        )
    return inexpressible(f"its step {step.name!r}")
