"""SentencePiece's .model files. The library parses them and lends its table; we do the encoding.

GGUF has the same kind of vocabulary: pieces with a score and a type.
"""

import importlib
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import regex

from tokenlab.errors import TokenlabError
from tokenlab.files import read_whole
from tokenlab.pipeline.added import AddedToken, any_of
from tokenlab.pipeline.decoders import MarkedSpaces
from tokenlab.pipeline.normalizers import Prepend, Replace
from tokenlab.pipeline.steps import Rewriting, Step
from tokenlab.pipeline.tokenizer import Tokenizer
from tokenlab.schemes.bpe import BPE, pair_ranks
from tokenlab.schemes.byte import byte_piece
from tokenlab.schemes.fast.unigram_float32 import Float32Unigram
from tokenlab.schemes.unigram_textbook import UNKNOWN_PENALTY

NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)  # a piece's types
UNIGRAM_MODEL, BPE_MODEL, WORD_MODEL, CHAR_MODEL = range(1, 5)
BYTE_OF = {byte_piece(byte): byte for byte in range(256)}

MARK_SPACES = Replace(" ", "▁")
DUMMY_PREFIX = Prepend(" ")

LARGEST_FILE = 100_000_000  # bytes; a model of 250,000 pieces takes 5 MB
# The table could join such a start to the letter before it, and trimming would alter a space.
_AWKWARD_SYMBOL = regex.compile(r"\A[\p{M}\u1160-\u11ff\uff9e\uff9f]| ")


class Piece(NamedTuple):
    id: int
    text: str
    score: float
    type: int


@dataclass(eq=False, repr=False)
class BPEWithSymbols(BPE):
    """A user-defined symbol is whole from the start, and merges with nothing."""

    symbols: Sequence[str] = ()

    def first_tokens(self, chunk: str) -> list[bytes]:
        return [unit.encode() for unit in self._unit.findall(chunk)]

    @cached_property
    def _unit(self) -> re.Pattern[str]:
        return re.compile(f"(?s){any_of(self.symbols)}|.")


def byte_ids(pieces: Sequence[Piece], source: str) -> dict[int, int]:
    """The id of each fallback byte: all 256, or none."""
    found = {BYTE_OF.get(piece.text, -1): piece.id for piece in pieces if piece.type == BYTE}
    if found and sorted(found) != list(range(256)):
        raise damaged(source, "its byte pieces are not the 256 from <0x00> to <0xFF>")
    return found


def scored_bpe(pieces: Sequence[Piece], unknown_id: int | None, source: str) -> BPE:
    """BPE with no list of merges: the neighbours that spell the best-scoring piece join first."""
    mergeable = [piece for piece in pieces if piece.type in (NORMAL, UNUSED)]
    symbols = [piece.text for piece in pieces if piece.type == USER_DEFINED]
    # Equal scores share a rank, so that the leftmost pair wins.
    rank_of = {s: rank for rank, s in enumerate(sorted({p.score for p in mergeable})[::-1])}
    characters = set("".join(piece.text for piece in mergeable)).difference(symbols)
    ranks = pair_ranks(
        dict.fromkeys(map(str.encode, characters), 0)
        | {piece.text.encode(): rank_of[piece.score] for piece in mergeable}
    )
    if unused := {piece.text for piece in pieces if piece.type == UNUSED}:
        spelled = {(left + right).decode() for left, right in ranks} | characters
        if reached := unused & spelled:
            # SentencePiece merges these and splits them again, in a way that depends on the rest.
            raise unsupported(source, f"unused pieces inside BPE merges ({min(reached)!r})")
    vocab = {piece.text.encode(): piece.id for piece in pieces if piece.type != BYTE}
    parts = (vocab, ranks, False, byte_ids(pieces, source), unknown_id, True, False)
    return BPEWithSymbols(*parts, symbols=symbols) if symbols else BPE(*parts)


def damaged(source: str, cause: str) -> TokenlabError:
    return TokenlabError(f"{source} is damaged: {cause}. Download or copy it again.")


def unsupported(source: str, what: str) -> TokenlabError:
    return TokenlabError(
        f"{source} uses {what}, which tokenlab cannot reproduce. "
        "Load the model's tokenizer.json instead, if it has one."
    )


def read_sentencepiece(path: Path, name: str) -> Tokenizer:
    """The tokenizer in a SentencePiece model file."""
    model, source = _parsed(path), str(path)
    trainer, spec = model.trainer_spec, model.normalizer_spec
    pieces = [Piece(i, p.piece, p.score, p.type) for i, p in enumerate(model.pieces)]
    unknown = _checked_unknown(pieces, trainer.byte_fallback, source)
    symbols = [piece.text for piece in pieces if piece.type == USER_DEFINED]
    _refuse_unsupported(model, symbols, source)
    # No text spells a control piece, as far as the scheme knows. They are our special tokens.
    controls = {piece.text: piece.id for piece in pieces if piece.type == CONTROL}
    others = [piece for piece in pieces if piece.type != CONTROL]
    build = _unigram if trainer.model_type == UNIGRAM_MODEL else scored_bpe
    roles = {"bos": trainer.bos_piece, "eos": trainer.eos_piece, "pad": trainer.pad_piece}
    return Tokenizer(
        build(others, unknown.id, source),
        name,
        added=[AddedToken(i, text, special=True) for text, i in controls.items()],
        normalizers=normalizers(spec, symbols, source),
        decoder=PieceDecoder(
            strip_space=spec.add_dummy_prefix or spec.remove_extra_whitespaces,
            unknown=unknown.text,
            surface=trainer.unk_surface,
            trims=spec.remove_extra_whitespaces,
        ),
        config={f"{role}_token": text for role, text in roles.items() if text in controls}
        | {"unk_token": unknown.text},
    )


def _parsed(path: Path) -> Any:
    empty = empty_model()
    from google.protobuf.message import DecodeError

    advice = "That is too large for a SentencePiece model. Give its file, not the weights."
    try:
        model = empty.FromString(read_whole(path, LARGEST_FILE, advice))
    except (DecodeError, UnicodeDecodeError):
        model = None
    # The normalizer comes last, so a file cut between two pieces parses, but lacks it.
    if model is None or not (model.HasField("trainer_spec") and model.HasField("normalizer_spec")):
        raise TokenlabError(
            f"{path} is not a SentencePiece model, or is cut off. Download or copy it again."
        )
    return model


def _checked_unknown(pieces: Sequence[Piece], byte_fallback: bool, source: str) -> Piece:
    texts = {piece.text for piece in pieces if isinstance(piece.text, str) and piece.text}
    if len(texts) < len(pieces):
        raise damaged(source, "a piece is empty, repeated or not UTF-8")
    if not all(math.isfinite(piece.score) for piece in pieces):
        raise damaged(source, "a score is not a finite number")
    types = [piece.type for piece in pieces]
    if types.count(UNKNOWN) != 1 or NORMAL not in types or byte_fallback != (BYTE in types):
        raise damaged(source, "it lacks its unknown piece, its ordinary pieces or its byte pieces")
    return pieces[types.index(UNKNOWN)]


def _refuse_unsupported(model: Any, symbols: Sequence[str], source: str) -> None:
    trainer, spec = model.trainer_spec, model.normalizer_spec
    table = spec.precompiled_charsmap
    replacements = table[4 + int.from_bytes(table[:4], "little") :]  # they follow the trie
    awkward = [symbol for symbol in symbols if _AWKWARD_SYMBOL.search(symbol)]
    trims = spec.remove_extra_whitespaces
    for what, found in {
        "model_type=word": trainer.model_type == WORD_MODEL,
        "model_type=char": trainer.model_type == CHAR_MODEL,
        "treat_whitespace_as_suffix": trainer.treat_whitespace_as_suffix,
        "escape_whitespaces=false": not spec.escape_whitespaces,
        "a denormalization rule": model.denormalizer_spec.precompiled_charsmap,
        "a normalization rule that writes two spaces": trims and b"  " in replacements,
        f"a user-defined symbol with a space or a leading mark {awkward[:1]}": (
            awkward and (table or trims)
        ),
    }.items():
        if found:
            raise unsupported(source, what)


def _unigram(pieces: Sequence[Piece], unknown_id: int, source: str) -> Float32Unigram:
    scores = {piece.text: piece.score for piece in pieces if piece.type == NORMAL}
    unknown_score = float(np.float32(min(scores.values()) - UNKNOWN_PENALTY))
    for piece in pieces:
        if piece.type == USER_DEFINED:  # a bonus, so that it beats any ordinary split
            scores[piece.text] = float(np.float32(0.1 * (len(piece.text.encode()) - 1)))
    vocab = {piece.text: piece.id for piece in pieces if piece.type != BYTE}
    return Float32Unigram(vocab, scores, unknown_score, byte_ids(pieces, source), unknown_id)


@dataclass(frozen=True)
class TrimSpaces(Rewriting):
    name = "remove extra spaces"
    stretch, becomes = regex.compile(r"(?<![ ▁])[ ▁]++\Z|(?<![^ ]) "), ""

    def apply(self, text: str) -> str:
        return re.sub("  +", " ", text).lstrip(" ").rstrip(" ▁")


@dataclass(frozen=True)
class PieceTable(Rewriting):
    """The precompiled normalization table, which leaves user-defined symbols alone."""

    name: str
    table: bytes = field(repr=False)
    symbols: tuple[str, ...] = ()

    def apply(self, text: str) -> str:
        parts = self._symbol.split(text) if self.symbols else [text]
        parts[::2] = map(self._normalizer.Normalize, parts[::2])
        return "".join(parts)

    @cached_property
    def _symbol(self) -> re.Pattern[str]:
        return re.compile(f"({any_of(self.symbols)})")

    @cached_property
    def _normalizer(self) -> Any:
        from sentencepiece import SentencePieceNormalizer

        only_table = empty_model()
        only_table.normalizer_spec.precompiled_charsmap = self.table
        return SentencePieceNormalizer(
            model_proto=only_table.SerializeToString(),
            add_dummy_prefix=False,
            escape_whitespaces=False,
            remove_extra_whitespaces=False,
        )


@dataclass(frozen=True)
class PieceDecoder(MarkedSpaces):
    """SentencePiece's two habits in decoding, beyond turning ▁ into a space."""

    unknown: str = ""
    surface: str = ""  # what the unknown piece decodes as, usually " ⁇ "
    trims: bool = False  # any number of lone ▁ at the start vanish

    def joined(self, data: bytes, piece: str, first: bool, added: bool) -> bytes | None:
        if first and self.trims and piece == "▁":
            return None  # skipped, so the next token counts as the first
        if piece == self.unknown and not added:
            return self.surface.encode()
        return super().joined(data, piece, first and piece.startswith("▁"), added)


def empty_model() -> Any:
    """An empty model, in protobuf's form. Its class is generated when the module is imported."""
    try:
        return importlib.import_module("sentencepiece.sentencepiece_model_pb2").ModelProto()
    except ImportError:
        raise TokenlabError(
            "Reading a SentencePiece model needs the packages sentencepiece and protobuf. "
            "Install them, or load the model's tokenizer.json instead."
        ) from None


def normalizers(spec: Any, symbols: Sequence[str], source: str) -> list[Step]:
    table = []
    if spec.precompiled_charsmap:
        table = [PieceTable(f"normalize ({spec.name})", spec.precompiled_charsmap, tuple(symbols))]
    try:
        space = table[0].apply(" ") if table else " "
    except (RuntimeError, OSError, ValueError):
        raise damaged(source, "its normalization table cannot be read") from None
    prefix = [DUMMY_PREFIX] if spec.add_dummy_prefix else []
    if spec.remove_extra_whitespaces:
        return [*table, TrimSpaces(), *prefix, MARK_SPACES]
    if prefix and space != " ":
        raise unsupported(source, "a normalization rule that rewrites the space")
    return [*prefix, *table, MARK_SPACES]  # the prefix stays even if the table deletes all else
