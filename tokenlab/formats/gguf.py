"""The vocabulary in a GGUF file, as llama.cpp and Ollama keep their models.

The file starts with a table of keys and values, and we never read the weights that follow. It only
names its pre-tokenizer, so we follow the original tokenizer of each name that we know.
"""

import os
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from itertools import repeat
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

from tokenlab.errors import TokenlabError
from tokenlab.formats import sentencepiece as spm
from tokenlab.formats.gguf_splits import SPLITS, Splits
from tokenlab.formats.sentencepiece import damaged, scored_bpe, unsupported
from tokenlab.formats.tokenizer_json.post_processors import FLAGS
from tokenlab.formats.tokenizer_json.settings import OTHER_TEMPLATES
from tokenlab.formats.tokenizer_json.unicode_forms import UnicodeForm
from tokenlab.pipeline.added import AddedToken
from tokenlab.pipeline.decoders import Decoder, MarkedSpaces
from tokenlab.pipeline.patterns import pattern_split
from tokenlab.pipeline.steps import Splitting, Step
from tokenlab.pipeline.tokenizer import Tokenizer
from tokenlab.schemes.bpe import BPE
from tokenlab.schemes.bpe_textbook import Pair
from tokenlab.schemes.byte import from_printable

LARGEST_HEADER = 256_000_000  # bytes; Gemma 4's takes 16 MB
MOST_ITEMS = 5_000_000  # in all the lists together; Gemma 4 has 1.3 million
MOST_KEYS = 65_536

STRING, ARRAY = 8, 9
# The other types of value, as `struct` spells them.
NUMBERS = dict(zip([0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12], "BbHhIif?Qqd"))

ROLES = {"bos": "bos", "eos": "eos", "pad": "padding", "unk": "unknown", "mask": "mask"}


class _Header:
    """Reads values one after another, and checks each size before it believes it."""

    def __init__(self, file: BinaryIO, path: Path) -> None:
        self.file, self.path = file, path
        self.size = os.fstat(file.fileno()).st_size
        self.room = min(self.size, LARGEST_HEADER)  # the bytes that the header may still take
        self.items = 0

    def entries(self) -> dict[str, Any]:
        if self.size < 4 or self.take(4) != b"GGUF":
            raise self.error("is not a GGUF file: it does not start with 'GGUF'")
        if (version := self.number("I")) not in (2, 3):
            raise TokenlabError(
                f"{self.path} is GGUF version {version}, and we read the little-endian versions "
                "2 and 3. Load the model's tokenizer.json instead."
            )
        _tensors, count = self.number("Q"), self.number("Q")
        if count > MOST_KEYS:
            raise self.error(f"is damaged: its header claims {count:,} keys")
        entries = {}
        for _ in range(count):
            key = self.strings(1, "replace")[0]
            wanted = key.startswith("tokenizer.")
            try:
                value = self.value(self.number("I"), "strict" if wanted else "replace")
            except UnicodeDecodeError:
                raise self.error(f"is damaged: {key[:60]!r} is not UTF-8") from None
            if wanted:
                entries[key] = value
        return entries

    def value(self, kind: int, errors: str) -> Any:
        if kind != ARRAY:
            return self.values(kind, 1, errors)[0]
        kind, count = self.number("I"), self.number("Q")
        self.items += count
        if self.items > MOST_ITEMS:
            raise self.error(f"is damaged: its header claims {self.items:,} list items")
        return self.values(kind, count, errors)

    def values(self, kind: int, count: int, errors: str) -> list[Any]:
        if kind == STRING:
            return self.strings(count, errors)
        if kind not in NUMBERS:
            raise self.error(f"has a value of type {kind} where a number or a string should be")
        layout = f"<{count}{NUMBERS[kind]}"
        return list(struct.unpack(layout, self.take(struct.calcsize(layout))))

    def strings(self, count: int, errors: str) -> list[str]:
        self.reserve(8 * count)  # each starts with its length
        read, strings = self.file.read, []
        for _ in range(count):
            length = int.from_bytes(read(8), "little")
            self.reserve(length)
            strings.append(read(length).decode("utf-8", errors))
        return strings

    def number(self, code: str) -> int:
        return struct.unpack(f"<{code}", self.take(struct.calcsize(code)))[0]

    def take(self, size: int) -> bytes:
        self.reserve(size)
        return self.file.read(size)

    def reserve(self, size: int) -> None:
        self.room -= size
        if self.room >= 0:
            return
        if size > LARGEST_HEADER or self.size > LARGEST_HEADER:
            raise self.error(f"is damaged: its header claims over {LARGEST_HEADER // 10**6} MB")
        raise self.error(f"is cut off: it ends inside its header, after {self.size:,} bytes")

    def error(self, cause: str) -> TokenlabError:
        return TokenlabError(f"{self.path} {cause}. Download or copy it again.")


class Vocabulary:
    """The `tokenizer.ggml.*` entries, checked, as the parts that a tokenizer is made of."""

    def __init__(self, metadata: Mapping[str, Any], source: str) -> None:
        self.metadata, self.source = metadata, source
        self.pre = self._value("pre", str) or "default"
        self.model = self._value("model", str)
        if self.pre == "gemma4" and self.model == "llama":  # Ollama's way to say so
            self.model = "gemma4"
        if self.model not in (None, "gpt2", "gemma4", "llama"):
            raise unsupported(source, f"the tokenizer model {self.model[:60]!r}")
        self.tokens = self._list("tokens", str)
        if not self.tokens or not self.model:
            raise TokenlabError(
                f"{source} holds no vocabulary. Give the model's main file, or its first part."
            )
        self.types = self._list("token_type", int) or [spm.NORMAL] * len(self.tokens)
        if len(self.types) != len(self.tokens):
            raise damaged(source, "it has not one type for each token")
        prefix = self._value("add_space_prefix", bool)
        self.adds_prefix = self.model == "llama" if prefix is None else prefix
        ids = {role: self._value(f"{key}_token_id", int) for role, key in ROLES.items()}
        self.roles = {r: i for r, i in ids.items() if i is not None and 0 <= i < len(self.tokens)}
        self.config = {f"{role}_token": self.tokens[i] for role, i in self.roles.items()}
        if isinstance(template := metadata.get("tokenizer.chat_template"), str):
            self.config["chat_template"] = template
        if named := self._named_templates():
            self.config[OTHER_TEMPLATES] = named
        for flag, role in FLAGS.items():
            if self._value(flag, bool) and role in self.config:
                self.config[flag] = True
        self.added = self._added()

    def _named_templates(self) -> dict[str, str]:
        start = "tokenizer.chat_template."
        return {
            key.removeprefix(start): text
            for key, text in self.metadata.items()
            if key.startswith(start) and isinstance(text, str)
        }

    def _added(self) -> list[AddedToken]:
        # Gemma 4's tool and channel markers are special. GGUF demotes them, to have them printed.
        special = {spm.CONTROL, spm.UNKNOWN}
        if self.model == "gemma4":
            special.add(spm.USER_DEFINED)
        markers = {i for i in self.roles.values() if self.tokens[i].startswith("<")}
        return [
            AddedToken(i, token, special=kind in special or i in markers)
            for i, (token, kind) in enumerate(zip(self.tokens, self.types))
            if kind in special or kind == spm.USER_DEFINED or (i in markers and len(token) > 2)
            if token != f"[PAD{i}]"  # the converter's filler for an id that has no token
        ]

    def bpe(self, ranks: dict[Pair, int], whole_words: bool = False) -> BPE:
        """The scheme with these merges. Added tokens are found before it, so it has none."""
        added, byte_level = {token.id for token in self.added}, self.model == "gpt2"
        spell = _token_bytes if byte_level else str.encode
        vocab = {spell(token): i for i, token in enumerate(self.tokens) if i not in added}
        if len(vocab) + len(added) < len(self.tokens):
            raise damaged(self.source, "a token stands in it twice")
        spelled = {} if byte_level else {byte: text.encode() for text, byte in spm.BYTE_OF.items()}
        byte_ids = {byte: vocab.pop(text) for byte, text in spelled.items() if text in vocab}
        if strays := [pair for pair in ranks if pair[0] + pair[1] not in vocab]:
            spellings = {spell(token.content) for token in self.added}
            if any(left + right not in spellings for left, right in strays):
                raise damaged(self.source, "a merge makes a token that is not in its vocabulary")
            for pair in strays:
                del ranks[pair]
        unknown_id = None if byte_level else self.roles.get("unk")
        return BPE(vocab, ranks, byte_level, byte_ids, unknown_id, True, whole_words)

    def ranks(self) -> dict[Pair, int]:
        if not (merges := self._list("merges", str)):
            raise damaged(self.source, "it has no merges")
        # With the cache, all the pairs that hold a token share one copy of it.
        spell = cache(_token_bytes if self.model == "gpt2" else str.encode)
        halves = map(str.partition, merges, repeat(" "))
        return {(spell(left), spell(right)): rank for rank, (left, _, right) in enumerate(halves)}

    def scores_are_ranks(self) -> bool:
        """BPE scores a piece by its place. Other scores are Unigram's, or a converter's filler."""
        scores = self._list("scores", float, int)
        normal = {score for score, kind in zip(scores, self.types) if kind == spm.NORMAL}
        whole_numbers = all(score % 1 == 0 for score in normal)
        return len(scores) == len(self.tokens) and len(normal) > 1 and whole_numbers

    def scored_bpe(self) -> BPE:
        added = {token.id for token in self.added}
        scores = self._list("scores", float, int)
        pieces = [
            spm.Piece(i, token, score, spm.BYTE if token in spm.BYTE_OF else kind)
            for i, (token, score, kind) in enumerate(zip(self.tokens, scores, self.types))
            if i not in added
        ]
        if len({piece.text for piece in pieces}) < len(pieces):
            raise damaged(self.source, "a token stands in it twice")
        unknown_id = self.roles.get("unk")
        if spm.UNKNOWN in self.types:
            unknown_id = self.types.index(spm.UNKNOWN)
        return scored_bpe(pieces, unknown_id, self.source)

    def _value(self, key: str, kind: type) -> Any:
        value = self.metadata.get(f"tokenizer.ggml.{key}")
        if value is not None and not isinstance(value, kind):
            raise damaged(self.source, f"tokenizer.ggml.{key} is not of type {kind.__name__}")
        return value

    def _list(self, key: str, *kinds: type) -> list[Any]:
        values = self._value(key, list) or []
        if not set(map(type, values)) <= set(kinds):
            raise damaged(self.source, f"tokenizer.ggml.{key} is no list of {kinds[0].__name__}")
        return values


def _token_bytes(token: str) -> bytes:
    try:
        return from_printable(token)
    except UnicodeEncodeError:  # not in the byte alphabet, so it stands for itself
        return token.encode()


def read_gguf(path: Path, name: str) -> Tokenizer:
    """The tokenizer in a GGUF file. Only the header is read."""
    with path.open("rb") as file:
        vocabulary = Vocabulary(_Header(file, path).entries(), str(path))
    if refusal := _refusal(vocabulary):
        raise refusal
    return _tokenizer(vocabulary, name)


@dataclass(frozen=True)
class Refusal(Splitting):
    reason: str
    name = "unknown pre-tokenizer"

    def apply(self, text: str) -> NoReturn:
        raise TokenlabError(self.reason)


def vocabulary_for_decoding(metadata: Mapping[str, Any], name: str) -> Tokenizer:
    """A tokenizer from `tokenizer.ggml.*` entries. One that we would refuse only decodes."""
    vocabulary = Vocabulary(metadata, name)
    if not (refusal := _refusal(vocabulary)):
        return _tokenizer(vocabulary, name)
    return Tokenizer(
        vocabulary.bpe(ranks={}),
        name,
        vocabulary.added,
        pre_tokenizers=[Refusal(str(refusal))],
        decoder=_decoder(vocabulary),
        config=vocabulary.config,
    )


def _refusal(vocabulary: Vocabulary) -> TokenlabError | None:
    """Why we cannot encode as this vocabulary's model does, if we cannot."""
    model, pre, source = vocabulary.model, vocabulary.pre, vocabulary.source
    known = {"gpt2": list(SPLITS), "gemma4": ["gemma4", "default"], "llama": ["default"]}[model]
    if pre not in known:
        return unsupported(source, f"the pre-tokenizer {pre!r} (we know {', '.join(known)})")
    for key in ("remove_extra_whitespaces", "precompiled_charsmap"):
        if vocabulary.metadata.get(f"tokenizer.ggml.{key}"):
            return unsupported(source, f"the setting {key!r}")
    if model == "gpt2" and vocabulary.adds_prefix:
        return unsupported(source, "the setting 'add_space_prefix' with byte-level BPE")
    if model == "llama" and not vocabulary.scores_are_ranks():
        return unsupported(source, "the model 'llama' with scores that do not rank its merges")
    return None


def _tokenizer(vocabulary: Vocabulary, name: str) -> Tokenizer:
    splits = SPLITS.get(vocabulary.pre, Splits([]))
    if vocabulary.model == "llama":
        scheme = vocabulary.scored_bpe()
    else:
        scheme = vocabulary.bpe(vocabulary.ranks(), splits.whole_words)
    normalizers: list[Step]
    if vocabulary.model == "gpt2":
        normalizers = [UnicodeForm("NFC")] if splits.nfc else []
    elif vocabulary.adds_prefix:
        normalizers = [spm.DUMMY_PREFIX, spm.MARK_SPACES]
    else:
        normalizers = [spm.MARK_SPACES]
    return Tokenizer(
        scheme,
        name,
        vocabulary.added,
        normalizers,
        [pattern_split(pattern) for pattern in splits.patterns],
        _decoder(vocabulary),
        vocabulary.config,
    )


def _decoder(vocabulary: Vocabulary) -> Decoder:
    marked = MarkedSpaces(strip_space=vocabulary.adds_prefix)
    return Decoder() if vocabulary.model == "gpt2" else marked
