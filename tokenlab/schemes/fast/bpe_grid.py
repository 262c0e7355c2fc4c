"""BPE's merges applied to thousands of words at once, with NumPy."""

import operator
from collections.abc import Iterator, Mapping
from itertools import chain, pairwise, starmap

import numpy as np

from tokenlab.schemes.bpe_textbook import Pair
from tokenlab.schemes.fast.packed_ranks import PackedRanks
from tokenlab.schemes.fast.tables import KeyTable

NEVER = 1 << 30  # the rank of a pair that has no merge
GAP = -1  # pads a row, and stands where a token was merged into its left neighbour
WIDTHS = [0, 4, 8, 12, 16, 24, 32, 48, 96, 192, 512]
SMALL_GRID = 24  # fewer rows than this are quicker one at a time


class MergeTable:
    """The merges as arrays. A pair of ids is one number, its key, so a grid is int64.

    Words of similar length are the rows of a grid. In each round, every row makes the one merge
    that `merge_by_rank` would make next.
    """

    def __init__(self, vocab: Mapping[bytes, int], ranks: Mapping[Pair, int]) -> None:
        """Raises KeyError if a merge uses a token that has no id."""
        if isinstance(ranks, PackedRanks) and ranks.vocab is vocab:
            left, right, joined, rank = ranks.merges.T
        else:
            halves = np.fromiter(map(vocab.__getitem__, chain.from_iterable(ranks)), np.uint32)
            left, right = halves[0::2], halves[1::2]
            rank = np.fromiter(ranks.values(), np.int32)
            joined = np.fromiter(map(vocab.__getitem__, starmap(operator.add, ranks)), np.uint32)
        keys = left.astype(np.int64) << 32 | right
        order = np.argsort(keys)
        self.keys = KeyTable(keys[order])
        # One more entry, at the end, is the answer for all pairs that have no merge.
        self.rank = np.append(rank[order].astype(np.int32), np.int32(NEVER))
        self.joined = np.append(joined[order], np.uint32(0))

    def entries(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Where each pair of ids stands in the table."""
        return self.keys.places(left << 32 | right)

    def merge_grid(self, grid: np.ndarray) -> None:
        """Merge each row of ids in place, as far as it goes. Every row ends with a GAP."""
        row, width = grid.ravel(), grid.shape[1]
        places = np.arange(grid.size, dtype=np.intp)
        before, after = places - 1, np.roll(places, -1)
        entry = self.entries(row, row[after])
        rank = self.rank[entry]
        busy = np.arange(len(grid), dtype=np.intp)
        while len(busy):
            at = busy * width + rank.reshape(grid.shape)[busy].argmin(axis=1)
            can_merge = rank[at] != NEVER
            busy, at = busy[can_merge], at[can_merge]
            second = after[at]
            row[at], row[second], rank[second] = self.joined[entry[at]], GAP, NEVER
            after[at] = following = after[second]
            before[following] = at
            changed = np.concatenate([before[at], at])
            entry[changed] = found = self.entries(row[changed], row[after[changed]])
            rank[changed] = self.rank[found]

    def merge_words(
        self, ids: np.ndarray, lengths: np.ndarray
    ) -> Iterator[tuple[list[int], list[tuple[int, ...]]]]:
        """For each grid: which of the words that stand in a row in `ids` it took, and their ids.

        It leaves out words with a GAP among their ids, and those that fill no grid.
        """
        ends = np.cumsum(lengths, dtype=np.intp)
        suitable = np.ones(len(lengths), bool)
        suitable[np.searchsorted(ends, np.flatnonzero(ids == GAP), side="right")] = False
        for shortest, width in pairwise(WIDTHS):
            words = np.flatnonzero(suitable & (shortest <= lengths) & (lengths < width))
            if len(words) < SMALL_GRID or not len(ids):
                continue
            places = (ends - lengths)[words, None] + np.arange(width, dtype=np.intp)
            grid = np.where(places < ends[words, None], ids.take(places, mode="clip"), GAP)
            self.merge_grid(grid)
            kept = grid != GAP
            flat = tuple(grid[kept].tolist())
            cuts = [0, *kept.sum(axis=1).cumsum().tolist()]
            yield words.tolist(), [flat[start:end] for start, end in pairwise(cuts)]
