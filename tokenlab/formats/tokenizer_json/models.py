"""The "model" of a tokenizer.json as one of our schemes, and back."""

import math
import operator
import re
from collections.abc import Iterable, Iterator, Set
from typing import Any

import numpy as np

from tokenlab.errors import TokenlabError
from tokenlab.formats.tokenizer_json.fields import (
    Json,
    brief,
    get,
    inexpressible,
    malformed,
    rounded_score,
    unsupported,
)
from tokenlab.formats.tokenizer_json.merges import Halves, halves_of
from tokenlab.pipeline.tokenizer import Tokenizer
from tokenlab.schemes.bpe import BPE
from tokenlab.schemes.byte import BYTES, byte_alphabet, byte_piece, from_printable, to_printable
from tokenlab.schemes.fast.packed_ranks import ranks_from_ids
from tokenlab.schemes.scheme import Scheme
from tokenlab.schemes.unigram import Unigram
from tokenlab.schemes.unigram_textbook import UNKNOWN_PENALTY
from tokenlab.schemes.word import Words
from tokenlab.schemes.wordpiece import WordPiece

MODEL = "the model"
_NEVER_IN_UTF8 = {0xC0, 0xC1, *range(0xF5, 0x100)}


def model_type(model: Json) -> str:
    """Old files name no type, and are known by their fields."""
    signs = {"merges": "BPE", "unk_id": "Unigram", "max_input_chars_per_word": "WordPiece"}
    guess = next((kind for key, kind in signs.items() if key in model), "WordLevel")
    kind = get(model, "type", str, MODEL, "Unigram" if type(model.get("vocab")) is list else guess)
    if kind not in ("BPE", "Unigram", "WordPiece", "WordLevel"):
        raise unsupported(f"the model type {brief(kind)}")
    return kind


def vocabulary(model: Json) -> dict[str, int]:
    """Each piece, as the file spells it, with its id."""
    if model_type(model) == "Unigram":
        entries = get(model, "vocab", list, MODEL)
        if wrong := [entry for entry in entries if not _is_scored_piece(entry)]:
            raise malformed(f"a Unigram entry must be [piece, score], not {brief(wrong[0])}")
        vocab = {piece: token_id for token_id, (piece, _) in enumerate(entries)}
        if len(vocab) < len(entries) or "" in vocab:
            raise unsupported("a Unigram vocabulary with a repeated or an empty piece")
    else:
        vocab = get(model, "vocab", dict, MODEL)
        if wrong := [i for i in vocab.values() if type(i) is not int or not 0 <= i < 2**32]:
            raise malformed(f"the vocabulary has the id {brief(wrong[0])}, which is not valid")
        if len(set(vocab.values())) < len(vocab):
            raise unsupported("a vocabulary that gives one id to two pieces")
    if not vocab:
        raise malformed("the vocabulary is empty")
    return vocab


def _is_scored_piece(entry: Any) -> bool:
    if type(entry) is not list or len(entry) != 2 or type(entry[0]) is not str:
        return False
    return type(entry[1]) in (int, float) and abs(entry[1]) < 1e300


def scheme(model: Json, vocab: dict[str, int], byte_level: bool, added: Set[str]) -> Scheme:
    kind = model_type(model)
    if kind == "BPE":
        return _bpe(model, vocab, byte_level, added)
    if byte_level:
        raise unsupported(f"a byte-level {kind} model")
    if kind == "Unigram":
        return _unigram(model, vocab)
    if (unknown := get(model, "unk_token", str, MODEL)) not in vocab:
        raise malformed(f"the unk_token {brief(unknown)} is not in the vocabulary")
    if kind == "WordLevel":
        return Words(vocab, vocab[unknown])
    prefix = get(model, "continuing_subword_prefix", str, MODEL)
    return WordPiece(
        vocab, vocab[unknown], prefix, get(model, "max_input_chars_per_word", int, MODEL)
    )


def _bpe(model: Json, vocab: dict[str, int], byte_level: bool, added: Set[str]) -> BPE:
    for option in ("dropout", "continuing_subword_prefix", "end_of_word_suffix"):
        if model.get(option):
            raise unsupported(f"BPE with {option} {brief(model[option])}")
    halves = halves_of(model)
    whole_words = get(model, "ignore_merges", bool, MODEL, False)
    unknown = get(model, "unk_token", str, MODEL, None)
    byte_ids = _byte_ids(model, vocab)
    if byte_level:
        tokens = _byte_level_tokens(vocab, halves, () if whole_words else added)
    else:
        tokens = dict(zip(vocab, map(str.encode, vocab)))
    if byte_level and set(tokens.values()).issuperset(BYTES):
        unknown, byte_ids = None, {}  # nothing can be unknown
    elif byte_level and byte_ids:
        raise unsupported("byte-level BPE with byte_fallback")
    if unknown is not None and unknown not in vocab and not byte_ids:
        raise malformed(f"the unk_token {brief(unknown)} is not in the vocabulary")
    left_out = sorted(vocab.keys() - tokens.keys() - added) if len(tokens) < len(vocab) else []
    ids = {piece: vocab[piece] for piece in tokens} if len(tokens) < len(vocab) else vocab
    entries = dict(zip(tokens.values(), ids.values()))
    return BPE(
        vocab=entries,
        ranks=ranks_from_ids(entries, _as_ids(halves, ids, {unknown, *map(byte_piece, byte_ids)})),
        byte_level=byte_level,
        byte_ids=byte_ids,
        unknown_id=vocab.get(unknown),
        fuse_unknown=get(model, "fuse_unk", bool, MODEL, False),
        whole_words=whole_words,
        unreachable={vocab[piece]: piece for piece in left_out},
    )


def _joined(halves: Halves) -> Iterator[str]:
    """The piece that each merge makes."""
    return map(operator.add, halves[0::2], halves[1::2])


def _as_ids(halves: Halves, ids: dict[str, int], barred: Set[str]) -> np.ndarray:
    """A row for each merge: the ids of its two halves and of what they make, and its rank."""
    try:
        pairs = np.fromiter(map(ids.__getitem__, halves), np.uint32).reshape(-1, 2)
    except KeyError as error:
        raise malformed(f"a merge uses {error}, which is not in the vocabulary") from None
    if not barred.isdisjoint(halves):
        piece = next(filter(barred.__contains__, halves))
        raise unsupported(f"a merge of the unknown token or byte token {piece!r}")
    try:
        joined = np.fromiter(map(ids.__getitem__, _joined(halves)), np.uint32)
    except KeyError as error:
        absent = brief(error.args[0])
        raise malformed(f"a merge makes {absent}, which is not in the vocabulary") from None
    return np.column_stack([pairs, joined, np.arange(len(pairs), dtype=np.uint32)])


def _byte_level_tokens(
    vocab: dict[str, int], halves: Halves, added: Iterable[str]
) -> dict[str, bytes]:
    """The bytes of each piece. An added token such as čaj is plain text, and not bytes."""
    alphabet = re.escape("".join(byte_alphabet().values()))
    plain = set(filter(re.compile(f"[^{alphabet}]").search, vocab))
    tokens = {piece: from_printable(piece) for piece in vocab if piece not in plain}
    if lookalikes := {a for a in added if len(a) > 1 and tokens.get(a, a.encode()) != a.encode()}:
        for piece in lookalikes.difference(_joined(halves), halves):
            del tokens[piece]
    return tokens


def _byte_ids(model: Json, vocab: dict[str, int]) -> dict[int, int]:
    if not get(model, "byte_fallback", bool, MODEL, False):
        return {}
    found = {byte: vocab[byte_piece(byte)] for byte in range(256) if byte_piece(byte) in vocab}
    missing = set(range(256)) - found.keys() - _NEVER_IN_UTF8
    # Some vocabularies have a plain tab in place of <0x09>.
    if found and (lacking := [b for b in missing if b >= 0x80 or chr(b) not in vocab]):
        raise unsupported(f"byte_fallback without the token {byte_piece(min(lacking))}")
    return found


def _unigram(model: Json, vocab: dict[str, int]) -> Unigram:
    scores = {piece: float(score) for piece, score in model["vocab"]}
    unknown_id = get(model, "unk_id", int, MODEL, None)
    byte_ids = _byte_ids(model, vocab)
    if unknown_id is None:
        raise unsupported("a Unigram model with no unk_id")
    if not 0 <= unknown_id < len(vocab):
        raise malformed(f"the unk_id {unknown_id} is not in the vocabulary")
    if unknown_id in byte_ids.values():  # the format demands an unknown token, so we save a byte
        unknown_id = None
    return Unigram(vocab, scores, min(scores.values()) - UNKNOWN_PENALTY, byte_ids, unknown_id)


def model_json(tok: Tokenizer) -> Json:
    scheme, vocab = tok.scheme, _entries(tok)
    pieces = dict(zip(vocab.values(), vocab))
    unknown = None if scheme.unknown_id is None else pieces[scheme.unknown_id]
    if isinstance(scheme, Unigram):
        return _unigram_json(scheme, vocab)
    if isinstance(scheme, Words):
        return {"type": "WordLevel", "unk_token": unknown, "vocab": vocab}
    if isinstance(scheme, WordPiece):
        model: Json = {"type": "WordPiece", "unk_token": unknown}
        model |= {"continuing_subword_prefix": scheme.prefix}
        return model | {"max_input_chars_per_word": scheme.longest_word, "vocab": vocab}
    if not isinstance(scheme, BPE):  # plain bytes are BPE before its first merge
        return {"type": "BPE", "vocab": vocab, "merges": []}
    if not scheme.byte_level and len(set(scheme.ranks.values())) < len(scheme.ranks):
        raise inexpressible("its merges, of which several have one rank")
    spell = to_printable if scheme.byte_level else bytes.decode
    return {
        "type": "BPE",
        "dropout": None,
        "unk_token": unknown,
        "continuing_subword_prefix": None,
        "end_of_word_suffix": None,
        "fuse_unk": scheme.fuse_unknown,
        "byte_fallback": bool(scheme.byte_ids),
        "ignore_merges": scheme.whole_words,
        "vocab": vocab,
        "merges": [[spell(left), spell(right)] for left, right in scheme.merges],
    }


def _entries(tok: Tokenizer) -> dict[str, int]:
    """The model's entries. `tokenizers` numbers added tokens on from them, so a gap needs more."""
    pieces = {token_id: tok.scheme.piece(token_id) for token_id in tok.scheme.tokens}
    added = {token.id: token.content for token in tok.added}
    last = max(pieces) if max([*pieces, *added]) < tok.vocab_size else max([*pieces, *added])
    pieces |= {token_id: content for token_id, content in added.items() if token_id <= last}
    entry_ids = {piece: token_id for token_id, piece in pieces.items() if token_id not in added}
    for token in tok.added:
        if token.content in entry_ids:
            raise TokenlabError(
                f"`tokenizers` would give the added token {token.content!r} the id "
                f"{entry_ids[token.content]}, not {token.id}, because the vocabulary has an entry "
                f"so spelled. Leave it out, or add a longer token, such as '<{token.content}>'."
            )
    return {pieces[token_id]: token_id for token_id in sorted(pieces)}


def _unigram_json(scheme: Unigram, vocab: dict[str, int]) -> Json:
    if max(vocab.values()) >= len(vocab):
        raise TokenlabError("a Unigram file numbers its entries in a row, and these ids have gaps.")
    # `tokenizers` scores an unknown character by the worst entry, so the bytes must be no worse.
    worst = scheme.unknown_score + UNKNOWN_PENALTY
    return {
        "type": "Unigram",
        # The format demands an unknown token. With every byte to fall back on, none is ever used.
        "unk_id": min(scheme.byte_ids.values()) if scheme.unknown_id is None else scheme.unknown_id,
        "byte_fallback": bool(scheme.byte_ids),
        "vocab": [[piece, _written(scheme.scores.get(piece, worst))] for piece in vocab],
    }


def _written(score: float) -> float:
    """The number to write, so that `tokenizers` reads this very score."""
    for steps in (0, 1, -1, 2, -2):
        if rounded_score(repr(nearby := score + steps * math.ulp(score))) == score:
            return nearby
    raise TokenlabError(f"`tokenizers` would round the score {score!r}. Keep the original file.")
