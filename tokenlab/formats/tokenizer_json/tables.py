"""The normalizers of `tokenizers` that are one large table, such as BERT's and T5's."""

import base64
import re
import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from itertools import accumulate, chain
from typing import Any

import regex

from tokenlab.errors import TokenlabError
from tokenlab.formats.tokenizer_json.unicode_forms import in_form
from tokenlab.pipeline.characters import is_in
from tokenlab.pipeline.steps import Rewriting

# The capitals of Unicode 16 and 17, which an older Python leaves as they are.
_NEW_CAPITALS = {0xA7CB: 0x264, 0xA7DC: 0x19B}
_NEW_CAPITALS |= {point: point + 1 for point in (0x1C89, 0xA7CC, 0xA7CE, 0xA7D2, 0xA7D4, 0xA7DA)}
_NEW_CAPITALS |= {point: point + 32 for point in range(0x10D50, 0x10D66)}
_NEW_CAPITALS |= {point: point + 27 for point in range(0x16EA0, 0x16EB9)}


class _Memo(dict[Any, str]):
    """A table that works out each entry at first use."""

    def __init__(self, work_out: Callable[[Any], str]) -> None:
        self.work_out = work_out

    def __missing__(self, key: Any) -> str:
        self[key] = value = self.work_out(key)
        return value


def by_character(rewrite: Callable[[str], str]) -> Callable[[str], str]:
    """A function that rewrites each character of a text. It asks once about each character."""
    table = _Memo(lambda point: rewrite(chr(point)))
    return lambda text: text.translate(table)


def lowered(character: str) -> str:
    """One character at a time: `str.lower` would give a word's last Σ another form."""
    return character.lower().translate(_NEW_CAPITALS)


@dataclass(frozen=True)
class Table(Rewriting):
    """A normalizer of `tokenizers` that is one large table, and maps each grapheme by itself."""

    name: str  # Lowercase, StripAccents, Nmt, BertNormalizer or Precompiled
    settings: dict[str, Any] = field(default_factory=dict, repr=False, hash=False)

    def apply(self, text: str) -> str:
        for rewrite in self._passes:
            text = rewrite(text)
        return text

    @cached_property
    def _passes(self) -> list[Callable[[str], str]]:
        if self.name == "Precompiled":
            return [Precompiled(base64.b64decode(self.settings["precompiled_charsmap"])).apply]
        if self.name == "BertNormalizer":
            return _bert_passes(**self.settings)
        if self.name == "Nmt":
            return [_replacing(nmt_controls="", nmt_spaces=" ")]
        return [{"Lowercase": _LOWERCASE, "StripAccents": _replacing(marks="")}[self.name]]


def _bert_passes(
    clean_text: bool = True,
    handle_chinese_chars: bool = True,
    strip_accents: bool | None = None,
    lowercase: bool = True,
) -> list[Callable[[str], str]]:
    rules = {"controls": "", "spaces": " "} if clean_text else {}
    if handle_chinese_chars:
        rules["chinese"] = " {} "  # so that each is a word
    passes = [_replacing(**rules)]
    if lowercase if strip_accents is None else strip_accents:
        passes += [partial(in_form, "NFD"), _replacing(accents="")]
    return [*passes, _LOWERCASE] if lowercase else passes


def _replacing(**rules: str) -> Callable[[str], str]:
    """Each rule names a list in characters.toml, and says what its characters become."""

    def replaced(character: str) -> str:
        found = (new for name, new in rules.items() if is_in(name, character))
        return next(found, "{}").format(character)

    return by_character(replaced)


_LOWERCASE = by_character(lowered)


class Precompiled:
    """SentencePiece's normalization table, applied in the way of `tokenizers`.

    The table is a size, a trie over UTF-8 bytes of that size, and the replacements.
    """

    def __init__(self, table: bytes) -> None:
        size = int.from_bytes(table[:4], "little")
        if not 1024 <= size <= len(table) - 4:
            raise ValueError("the size in its header is wrong")
        self.units = struct.unpack_from(f"<{size // 4}I", table, 4)
        self.replacements = table[4 + size // 4 * 4 :] + b"\0"
        self.replacements.decode()  # raises unless they are text
        self.each_character = by_character(self.replaced)

    def apply(self, text: str) -> str:
        if text.isascii() and "\r" not in text:
            return self.each_character(text)
        joiners = set(filter(_may_join, set(text)))
        new = _Memo(self.grapheme).__getitem__
        return "".join(
            self.each_character(line)
            if joiners.isdisjoint(line)
            else "".join(map(new, _graphemes(line)))
            for line in re.split(r"(?<=\n)", text)
        )

    def grapheme(self, text: str) -> str:
        """A short grapheme gets the replacement of its start, and loses the rest."""
        whole = self.look_up(text) if len(text.encode()) < 6 else None
        return self.each_character(text) if whole is None else whole

    def replaced(self, character: str) -> str:
        new = self.look_up(character)
        return character if new is None else new

    def look_up(self, text: str) -> str | None:
        """The replacement for the shortest start of the text that has one."""
        place = _offset(self.units[0])
        try:
            for byte in text.encode().partition(b"\0")[0]:
                unit = self.units[place ^ byte]
                if unit & 0x800000FF != byte:  # no rule goes on with this byte
                    break
                place ^= byte ^ _offset(unit)
                if unit & 0x100:  # a rule ends here
                    start = self.units[place] & 0x7FFFFFFF
                    return self.replacements[start : self.replacements.index(0, start)].decode()
        except (IndexError, ValueError):
            raise TokenlabError(
                "The table of the normalizer 'Precompiled' is damaged. Download the file again."
            ) from None
        return None


def _offset(unit: int) -> int:
    """The way from a node of the trie to its children."""
    return unit >> 10 << (8 if unit & 0x200 else 0)


# Unicode's rules for graphemes, on one letter for each kind of character. They are spelled out
# because \X in `regex` changes with its version. Flags are left out: no half of one is short.
_GRAPHEME = re.compile(
    r"rn|[rnc]|p*(?:L*(?:V+|GV*|H)T*|L+|T+|X(?:[ekw]*zX)*|C(?:[ez]*k[ezk]*C)*|[^rnc])[ekwzs]*"
)
_SINGLE_KINDS = {"\r": "r", "\n": "n", "\u200c": "w", "\u200d": "z"}
_LISTED_KINDS = {"linkers": "k", "spacing_marks": "s", "joins_previous": "e", "joins_next": "p"}
_LISTED_KINDS |= {"consonants": "C", "pictographs": "X"}
_STABLE_KINDS = [  # control characters, and the parts of Korean syllables
    (regex.compile(rf"\p{{GCB={name}}}"), kind)
    for name, kind in zip(["Control", "L", "V", "T", "LV", "LVT"], "cLVTGH")
]


@by_character
def _kinds(character: str) -> str:
    listed = (kind for name, kind in _LISTED_KINDS.items() if is_in(name, character))
    stable = (kind for pattern, kind in _STABLE_KINDS if pattern.match(character))
    return _SINGLE_KINDS.get(character) or next(chain(listed, stable), "o")


def _graphemes(text: str) -> list[str]:
    ends = list(accumulate(map(len, _GRAPHEME.findall(_kinds(text)))))
    return [text[start:end] for start, end in zip([0, *ends], ends)]


@cache
def _may_join(character: str) -> bool:
    """Whether it can be part of a grapheme of several characters and under six bytes."""
    return character == "\r" or is_in("joins_previous", character) or is_in("joins_next", character)
