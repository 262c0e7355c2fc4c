"""The BPE scheme. Its state is two dictionaries: tokens to ids, and pairs to ranks."""

import random
from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from tokenlab.schemes.bpe_textbook import Pair, encoding_steps, merge_with_dropout
from tokenlab.schemes.byte import BYTES, byte_piece, from_printable, to_printable
from tokenlab.schemes.scheme import Scheme


@dataclass(eq=False, repr=False)
class BPE(Scheme):
    vocab: dict[bytes, int]
    ranks: Mapping[Pair, int]  # the merge learned first has the lowest rank
    byte_level: bool = True  # start from bytes, as GPT does, or from characters, as Gemma does
    byte_ids: dict[int, int] = field(default_factory=dict)  # for characters that it lacks
    unknown_id: int | None = None
    fuse_unknown: bool = False  # one unknown token for a whole run
    whole_words: bool = False  # a chunk that is an entry skips the merges (`ignore_merges`)
    unreachable: dict[int, str] = field(default_factory=dict)  # entries that only decode
    name = "BPE"

    def __post_init__(self) -> None:
        tokens = self.tokens = dict(zip(self.vocab.values(), self.vocab))
        tokens |= {token_id: BYTES[byte] for byte, token_id in self.byte_ids.items()}
        tokens |= {token_id: piece.encode() for token_id, piece in self.unreachable.items()}

    def encode(self, chunk: str) -> list[int]:
        if self.whole_words and (token_id := self.vocab.get(chunk.encode())) is not None:
            return [token_id]
        *_, tokens = encoding_steps(tuple(self.first_tokens(chunk)), self.ranks)
        return self.ids_of(tokens)

    def sample(self, chunk: str, dropout: float, rng: random.Random) -> list[int]:
        word = tuple(self.first_tokens(chunk))
        return self.ids_of(merge_with_dropout(word, self.ranks, dropout, rng))

    def first_tokens(self, chunk: str) -> list[bytes]:
        """The chunk before any merge: its bytes, or its characters."""
        if self.byte_level:
            units = [BYTES[byte] for byte in chunk.encode()]
        else:
            units = [character.encode() for character in chunk]
        if self.drops_unknown:
            return [unit for unit in units if unit in self.vocab]
        return units

    def ids_of(self, tokens: Iterable[bytes]) -> list[int]:
        ids: list[int] = []
        for token in tokens:
            if token in self.vocab:
                ids.append(self.vocab[token])
            elif all(byte in self.byte_ids for byte in token):
                ids += [self.byte_ids[byte] for byte in token]
            elif self.unknown_id is not None and not (
                self.fuse_unknown and ids[-1:] == [self.unknown_id]
            ):
                ids.append(self.unknown_id)
        return ids

    @cached_property
    def drops_unknown(self) -> bool:
        """With no way to write a unit, `tokenizers` leaves it out, and its neighbours meet."""
        complete = self.byte_level and all(byte in self.vocab for byte in BYTES)
        return not complete and not self.byte_ids and self.unknown_id is None

    @cached_property
    def merges(self) -> list[Pair]:
        """The merges in the order learned."""
        pairs = sorted(self.ranks, key=self.ranks.__getitem__)
        if len(set(self.ranks.values())) == len(pairs):
            return pairs
        # The file ranked tokens, not pairs. A token's merge is the last step of its own encoding.
        merges = []
        for token in dict.fromkeys(left + right for left, right in pairs):
            if self.byte_level:
                units = tuple(BYTES[byte] for byte in token)
            else:
                units = tuple(character.encode() for character in token.decode())
            steps = encoding_steps(units, self.ranks)
            merges += [(word[0], word[1]) for word in steps if len(word) == 2]
        return merges

    def piece(self, token_id: int) -> str:
        token = self.tokens[token_id]
        if self.byte_level:
            return self.unreachable.get(token_id) or to_printable(token)
        return token.decode() if self.vocab.get(token) == token_id else byte_piece(token[0])

    def id_of(self, piece: str) -> int | None:
        if piece not in self._ids_by_piece:
            with suppress(UnicodeEncodeError):  # a character outside the alphabet of bytes
                return self.vocab.get(from_printable(piece) if self.byte_level else piece.encode())
        return self._ids_by_piece.get(piece)

    @cached_property
    def _ids_by_piece(self) -> dict[str, int]:
        """Only the few entries that `vocab` does not hold."""
        return {self.piece(i): i for i in [*self.byte_ids.values(), *self.unreachable]}

    def without(self, ids: Set[int]) -> "BPE":
        banned = {self.tokens[token_id] for token_id in ids if token_id in self.tokens}
        ways_in = {pair for token in banned for pair in _halves(token) if pair in self.ranks}
        if not ways_in and not (self.whole_words and banned):
            return self  # the usual case: no merge leads to a special token
        vocab = {token: token_id for token, token_id in self.vocab.items() if token_id not in ids}
        ranks = {pair: rank for pair, rank in self.ranks.items() if pair not in ways_in}
        return replace(self, vocab=vocab, ranks=ranks)


def from_merges(merges: Iterable[Pair]) -> BPE:
    """Ids 0 to 255 are the bytes. Each merge adds one token, with the next id."""
    vocab = {token: token_id for token_id, token in enumerate(BYTES)}
    ranks: dict[Pair, int] = {}
    for left, right in merges:
        ranks.setdefault((left, right), len(ranks))
        vocab.setdefault(left + right, len(vocab))
    return BPE(vocab, ranks)


def pair_ranks(token_ranks: Mapping[bytes, int]) -> dict[Pair, int]:
    """tiktoken and SentencePiece rank tokens: any two tokens that spell a third take its rank."""
    shared = {token: token for token in token_ranks}  # a new copy in each pair would fill memory
    return {
        (shared[left], shared[right]): rank
        for token, rank in token_ranks.items()
        for left, right in _halves(token)
        if left in shared and right in shared
    }


def _halves(token: bytes) -> list[Pair]:
    return [(token[:cut], token[cut:]) for cut in range(1, len(token))]
