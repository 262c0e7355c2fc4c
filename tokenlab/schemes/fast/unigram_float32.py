"""Unigram with SentencePiece's arithmetic: one float32 total, which runs along the whole text.

Far into a text the total is large and rounds coarsely, so a near-tie can fall the other way.
Most words have one clear best split, which we find once. Only the rest are walked each time.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy import float32

from tokenlab.schemes.fast.tables import SMALL_BATCH, Cuts
from tokenlab.schemes.fast.unigram_lattice import LONG_WORD, UNKNOWN, FastUnigram
from tokenlab.schemes.unigram import Unigram
from tokenlab.schemes.unigram_textbook import Edge

RESET = 100_000.0  # a total this large starts again from zero, since SentencePiece 0.2.2
WINDOW = 1_000  # tokens added up at once

# A word's plan is its best split, a row to a token. The first row's limit is the largest total
# at which that split is sure to win. The others have none. As strings, plans are quick to join.
ROW = np.dtype([("id", np.int32), ("score", float32), ("limit", float32)])
ALWAYS_WALK = np.zeros(1, ROW).tobytes().decode("latin-1")


@dataclass(eq=False, repr=False)
class Float32Unigram(Unigram):
    """Takes a text whole, with its spaces written as ▁."""

    def encode(self, chunk: str) -> list[int]:
        return self.ids_on(self.walk(chunk, float32(0))[0])

    def walk(self, word: str, total: float32) -> tuple[list[Edge], float, float32]:
        """Viterbi from `total` on: the best path, its narrowest win, and the new total."""
        size, score_of = len(word), self.scores.get
        never = float32(-math.inf)
        best, runner_up = [total] + [never] * size, [never] * (size + 1)
        came_from = [0] * (size + 1)
        for start, character in enumerate(word):
            if abs(offset := best[start]) > RESET:
                ahead = slice(start, start + self.longest + 1)
                best[ahead] = [score - offset for score in best[ahead]]
            here = best[start]
            last = min(start + self._reach.get(character, 1), size)
            for end in range(start + 1, last + 1):
                score = score_of(word[start:end], self.unknown_score if end == start + 1 else None)
                if score is None:
                    continue
                if (there := here + score) > best[end]:  # NumPy keeps this sum in float32
                    runner_up[end] = best[end]
                    best[end] = there
                    came_from[end] = start
                elif there > runner_up[end]:
                    runner_up[end] = there
        path, margin, end = [], math.inf, size
        while end:
            start = came_from[end]
            piece = word[start:end]
            path.append(Edge(start, end, piece, score_of(piece, self.unknown_score)))
            margin, end = min(margin, float(best[end] - runner_up[end])), start
        return path[::-1], margin, best[size]

    @cached_property
    def _reach(self) -> dict[str, int]:
        """The length of the longest piece that starts with each character."""
        return {piece[0]: len(piece) for piece in sorted(self.scores, key=len)}


class Plans(FastUnigram):
    """The cache holds a plan for each word, in place of its ids."""

    scheme: Float32Unigram

    def __init__(self, scheme: Float32Unigram) -> None:
        self.scheme, self.cuts = scheme, Cuts(scheme.scores)

    def joined(self, words: Sequence[str], known: Mapping[str, Any]) -> list[int]:
        plans = "".join(map(known.__getitem__, words))
        rows = np.frombuffer(plans.encode("latin-1"), ROW)
        word_starts = np.append(rows["limit"] < math.inf, True).nonzero()[0]
        parts: list[Any] = [rows["id"][:0]]
        total, place = float32(0), 0
        while len(window := rows[place : place + WINDOW]):
            totals = np.concatenate(([total], window["score"])).cumsum()
            doubtful = (abs(totals[:-1]) >= window["limit"]).nonzero()[0]
            sure = int(doubtful[0]) if len(doubtful) else len(window)
            parts.append(window["id"][:sure])
            total, place = totals[sure], place + sure
            if len(doubtful):
                word = int(word_starts.searchsorted(place))
                path, _, total = self.scheme.walk(words[word], total)
                parts.append(self.scheme.ids_on(path))
                place = word_starts[word + 1]
        return self._fused(np.concatenate(parts))

    def _fused(self, ids: np.ndarray) -> list[int]:
        """A run of unknown characters has a row for each, and one id for all."""
        unknown = (ids == UNKNOWN) | (ids == self.scheme.unknown_id)
        ids[unknown] = self.scheme.unknown_id or 0
        return ids[~(unknown & np.append(False, unknown[:-1]))].tolist()

    def _limit(self, length: Any, margin: Any) -> Any:
        """Each addition is off by at most total / 2**24, and either path has at most `length`."""
        # The total grows inside the word, and the margin was itself measured with rounding.
        return np.minimum(RESET, margin * 2**23 / length) - 2 * length * self._largest_score - 1

    def work_out(self, words: Sequence[str]) -> Iterable[str]:
        if len(words) < SMALL_BATCH:
            return map(self._plan, words)
        plans = iter(self._swept([word for word in words if len(word) <= LONG_WORD]))
        return [next(plans) if len(word) <= LONG_WORD else ALWAYS_WALK for word in words]

    def _plan(self, word: str) -> str:
        if len(word) > LONG_WORD:
            return ALWAYS_WALK
        path, margin, _ = self.scheme.walk(word, float32(0))
        if any(edge.piece not in self.scheme.scores for edge in path):
            return ALWAYS_WALK  # unknown characters do not get one id each
        rows = np.array(
            [(self.scheme.vocab[edge.piece], edge.score, math.inf) for edge in path], ROW
        )
        rows["limit"][0] = self._limit(len(word), margin)
        return rows.tobytes().decode("latin-1")

    def _swept(self, words: list[str]) -> list[str]:
        """`_plan` for many words at once."""
        trie, scores, piece_ids = self.tables
        lattice = trie.lattice(words)
        best, came_from, came_by = lattice.viterbi(scores)
        on_path = lattice.on_best_path(came_from)
        lost = lattice.keeping(on_path[lattice.end] & (came_from[lattice.end] != lattice.start))
        margins = np.full(len(words), np.inf)
        lost_by = best[lost.end] - best[lost.start] - scores[lost.piece]
        np.minimum.at(margins, lattice.word_at[lost.end], lost_by)
        pieces, owners = came_by[on_path], lattice.word_at[on_path]
        limits = self._limit(lattice.word_end - lattice.word_start, margins)
        if self.scheme.byte_ids:
            limits[owners[pieces == UNKNOWN]] = 0  # an unknown character takes several ids
        rows = np.empty(len(pieces), ROW)
        cuts = np.searchsorted(owners, np.arange(len(words) + 1))
        rows["id"] = piece_ids[pieces]
        rows["score"] = scores[pieces]
        rows["limit"] = math.inf
        rows["limit"][cuts[:-1]] = limits
        data = rows.tobytes().decode("latin-1")
        ends = (cuts * ROW.itemsize).tolist()
        return [data[start:end] for start, end in pairwise(ends)]

    @cached_property
    def _largest_score(self) -> float:
        return float(abs(self.tables[1]).max())
