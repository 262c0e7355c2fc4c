"""BPE's merges applied fast: `merge_by_rank` is the loop, and a heap serves a huge word.

Each gives the result of `bpe_textbook.encoding_steps`.
"""

import heapq
import random
from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from tokenlab.schemes.bpe import BPE
from tokenlab.schemes.bpe_textbook import Pair
from tokenlab.schemes.byte import BYTES
from tokenlab.schemes.fast.bpe_grid import GAP, NEVER, MergeTable
from tokenlab.schemes.fast.tables import SMALL_BATCH, Cuts, code_points

LONG_WORD = 60  # from about here on, a heap beats scanning the ranks
LONG_SAMPLE = 256  # the same for dropout, where the textbook scans


class FastBPE:
    """Gives the ids of `BPE.encode`, sooner."""

    def __init__(self, scheme: BPE) -> None:
        self.scheme = scheme
        # Only a vocabulary of characters is cut into words, and only if that can change no id.
        stays_whole = scheme.byte_level or scheme.whole_words or scheme.drops_unknown
        self.cuts = None if stays_whole else Cuts(list(map(bytes.decode, scheme.vocab)))

    def work_out(self, words: Sequence[str]) -> list[tuple[int, ...]]:
        """Each word's ids. The garbage collector soon ignores a tuple, but never a list."""
        done = self._in_grids(words) if len(words) >= SMALL_BATCH else {}
        return [done.get(word) or tuple(self.encode(word)) for word in words]

    def encode(self, word: str) -> list[int]:
        scheme = self.scheme
        if scheme.whole_words and word.encode() in scheme.vocab:
            return [scheme.vocab[word.encode()]]
        return scheme.ids_of(merge_by_rank(scheme.first_tokens(word), scheme.ranks))

    def sample(self, chunk: str, dropout: float, rng: random.Random) -> list[int]:
        """BPE-dropout, word by word. With the heap, each split is as likely as in the textbook."""
        scheme, ids = self.scheme, []
        for word in self.cuts(chunk) if self.cuts else [chunk]:
            units = scheme.first_tokens(word)
            if len(units) > LONG_SAMPLE:
                tokens = merge_with_heap(units, scheme.ranks, lambda: rng.random() < dropout)
                ids += scheme.ids_of(tokens)
            else:
                ids += scheme.sample(word, dropout, rng)
        return ids

    def _in_grids(self, words: Sequence[str]) -> dict[str, tuple[int, ...]]:
        """The ids of all those words that NumPy can merge together."""
        done: dict[str, tuple[int, ...]] = {}
        if not self.tables:
            return done
        if self.scheme.whole_words:
            entries = zip(words, map(self.scheme.vocab.get, map(str.encode, words)))
            done = {word: (token_id,) for word, token_id in entries if token_id is not None}
        rest = [word for word in words if word not in done]
        for numbers, merged in self.tables.merge_words(*self._first_ids(rest)):
            done.update(zip(map(rest.__getitem__, numbers), merged))
        return done

    def _first_ids(self, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """`first_tokens` of all the words as one row of ids, and how many each word has."""
        text = "".join(words)
        if self.scheme.byte_level:
            units = np.frombuffer(text.encode(), np.uint8)
            spellings = dict(enumerate(BYTES))
            lengths = map(len, map(str.encode, words))
        else:
            units = code_points(text).astype(np.intp)
            present = np.flatnonzero(np.bincount(units)).tolist()
            spellings = {point: chr(point).encode() for point in present}
            lengths = map(len, words)
        id_of = np.full(max(spellings, default=0) + 1, GAP, np.int64)
        id_of[list(spellings)] = [self.scheme.vocab.get(unit, GAP) for unit in spellings.values()]
        return id_of[units], np.fromiter(lengths, np.intp)

    @cached_property
    def tables(self) -> MergeTable | None:
        if type(self.scheme) is not BPE:  # it may start from other units than `_first_ids` gives
            return None
        try:
            return MergeTable(self.scheme.vocab, self.scheme.ranks)
        except KeyError:  # a merge uses a token that has no id
            return None


def merge_by_rank(word: list[bytes], ranks: Mapping[Pair, int]) -> list[bytes]:
    """Join the neighbours of lowest rank until none can be joined. Uses up `word`."""
    if len(word) > LONG_WORD:
        return merge_with_heap(word, ranks)
    rank_of = ranks.get
    waiting = [rank_of(pair, NEVER) for pair in pairwise(word)]
    while waiting and (lowest := min(waiting)) != NEVER:
        at = waiting.index(lowest)
        word[at] += word.pop(at + 1)
        del waiting[at]
        # Only the two pairs that touch the new token have changed.
        if at > 0:
            waiting[at - 1] = rank_of((word[at - 1], word[at]), NEVER)
        if at < len(waiting):
            waiting[at] = rank_of((word[at], word[at + 1]), NEVER)
    return word


def merge_with_heap(
    word: list[bytes], ranks: Mapping[Pair, int], overlook: Callable[[], bool] | None = None
) -> list[bytes]:
    """`merge_by_rank` in n log n steps, so that one huge word cannot stall the encoder."""
    row = [b"", *word, b""]  # an empty token pairs with nothing
    before, after = array("i", range(-1, len(row) - 1)), array("i", range(1, len(row) + 1))
    # A heap of ranks, and for each a heap of places. Small heaps stay in the processor's cache.
    waiting: dict[int, list[int]] = {}
    rank_of = ranks.get
    rank_at = list(map(rank_of, pairwise(row)))  # of the pair that starts at each place
    for at, rank in enumerate(rank_at):
        if rank is not None:
            waiting.setdefault(rank, []).append(at)
    heap, overlooked = sorted(waiting), []
    while heap:
        lowest = heap[0]
        places = waiting[lowest]
        if not places:
            del waiting[heapq.heappop(heap)]
            continue
        at = heapq.heappop(places)
        if rank_at[at] != lowest:
            continue  # one of the two has been merged since
        if overlook and overlook():
            overlooked.append(at)  # it gets another chance after the next merge
            continue
        second = after[at]
        row[at], row[second], rank_at[second] = row[at] + row[second], b"", None
        after[at], before[after[second]] = after[second], at
        changed: Iterable[int] = before[at], at
        if overlooked:
            changed, overlooked = sorted({*changed, *overlooked}), []
        for start in changed:
            rank_at[start] = rank = rank_of((row[start], row[after[start]]))
            if rank is not None:
                if rank not in waiting:
                    heapq.heappush(heap, rank)
                heapq.heappush(waiting.setdefault(rank, []), start)
    return [token for token in row if token]
