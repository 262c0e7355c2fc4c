"""The lattices of many words as arrays: built once, then swept a column at a time.

The words stand in one row, with a gap after each. A place is an index into that row.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokenlab.schemes.fast.tables import SMALL_BATCH, Cuts, KeyTable, code_points
from tokenlab.schemes.unigram import Unigram

Ints = NDArray[np.intp]  # for places in arrays; in a browser they have only 32 bits
Floats = NDArray[np.float64]

GAP = 0x110000  # one past the last code point
UNKNOWN = -1  # the piece of an edge over an unknown character, so its score comes last
LONG_WORD = 1024  # a sweep takes one step per column, however few words reach that far


def _in_one_row(words: Sequence[str]) -> tuple[Ints, Ints, Ints]:
    """The code points, and the places at which each word starts and ends."""
    lengths = np.fromiter(map(len, words), np.intp, len(words))
    ends = np.cumsum(lengths + 1) - 1
    row = code_points(" ".join([*words, ""])).astype(np.intp)
    row[ends] = GAP
    return row, ends - lengths, ends


def _keys(prefixes: np.ndarray, characters: Ints) -> NDArray[np.int64]:
    """A prefix's number and the next character as one number, which needs 64 bits."""
    return prefixes.astype(np.int64, copy=False) * (GAP + 1) + characters


@dataclass(frozen=True)
class Lattice:
    start: Ints  # these three have one entry for each edge
    end: Ints
    piece: Ints
    word_start: Ints  # these two for each word
    word_end: Ints
    word_at: Ints  # and this one for each place

    def keeping(self, edges: NDArray[np.bool_]) -> "Lattice":
        return replace(self, start=self.start[edges], end=self.end[edges], piece=self.piece[edges])

    def _columns(self, places: Ints) -> list[tuple[Ints, Ints, Ints]]:
        """Edges grouped by how far into their word they are. No two in a group collide."""
        column = (places - self.word_start[self.word_at[places]]).astype(np.uint16)
        order = np.argsort(column, kind="stable")
        groups = np.split(order, np.cumsum(np.bincount(column))[:-1])
        return [(self.start[edges], self.end[edges], self.piece[edges]) for edges in groups]

    @cached_property
    def _by_start(self) -> list[tuple[Ints, Ints, Ints]]:
        return self._columns(self.start)

    @cached_property
    def _by_end(self) -> list[tuple[Ints, Ints, Ints]]:
        return self._columns(self.end)

    def _zero_at(self, places: Ints) -> Floats:
        totals = np.full(len(self.word_at), -np.inf)
        totals[places] = 0.0
        return totals

    def expected_counts(self, scores: Floats, word_counts: Floats) -> tuple[Floats, float]:
        """Forward-backward: each piece's expected count, and the corpus's log likelihood."""
        before, after = self._zero_at(self.word_start), self._zero_at(self.word_end)
        for start, end, piece in self._by_start:
            before[end] = np.logaddexp(before[end], before[start] + scores[piece])
        for start, end, piece in reversed(self._by_end):
            after[start] = np.logaddexp(after[start], after[end] + scores[piece])
        whole, word = before[self.word_end], self.word_at[self.start]
        share = np.exp(before[self.start] + scores[self.piece] + after[self.end] - whole[word])
        counts = np.bincount(self.piece % len(scores), share * word_counts[word], len(scores))
        return counts.astype(np.float64), float((whole * word_counts).sum())

    def viterbi(self, scores: Floats) -> tuple[Floats, Ints, Ints]:
        """For each place: the best score, and the start and piece of the edge that won."""
        best = self._zero_at(self.word_start)
        came_from, came_by = np.full((2, len(best)), -1)
        for start, end, piece in self._by_start:
            score = best[start] + scores[piece]
            wins = np.flatnonzero(score > best[end])
            won = end[wins]
            best[won], came_from[won], came_by[won] = score[wins], start[wins], piece[wins]
        return best, came_from, came_by

    def on_best_path(self, came_from: Ints) -> NDArray[np.bool_]:
        """Follow the winning edges back from each word's end, and mark where they end."""
        on_path = np.zeros(len(came_from), bool)
        places = self.word_end
        while len(places := places[came_from[places] >= 0]):
            on_path[places] = True
            places = came_from[places]
        return on_path

    def best_pieces(self, scores: Floats) -> tuple[Ints, Ints]:
        """The pieces of all the best splits in a row, and the word that each belongs to."""
        _, came_from, came_by = self.viterbi(scores)
        on_path = self.on_best_path(came_from)
        return came_by[on_path], self.word_at[on_path]


class PieceTrie:
    """Pieces by prefix. Level k lists the prefixes of k + 1 characters as sorted numbers."""

    def __init__(self, pieces: Sequence[str]) -> None:
        row, places, ends = _in_one_row(pieces)
        piece, prefix = np.arange(len(pieces)), np.zeros(len(pieces), np.int64)
        self.levels: list[tuple[KeyTable, Ints]] = []
        while len(places):
            keys, prefix = np.unique(_keys(prefix, row[places]), return_inverse=True)
            done = places + 1 >= ends[piece]
            piece_of_prefix = np.full(len(keys), UNKNOWN)
            piece_of_prefix[prefix[done]] = piece[done]
            self.levels.append((KeyTable(keys), piece_of_prefix))
            places, piece, prefix = places[~done] + 1, piece[~done], prefix[~done]

    def lattice(self, words: Sequence[str]) -> Lattice:
        """Walk down the trie from every place at once. Words have under 65,536 characters."""
        row, word_start, word_end = _in_one_row(words)
        single = np.full(len(row), UNKNOWN)  # every character gets an edge, known or not
        places = characters = np.flatnonzero(row != GAP)
        prefix, edges = np.zeros(len(places), np.int64), []
        for depth, (keys, piece_of_prefix) in enumerate(self.levels):
            found = keys.places(_keys(prefix, row[places + depth]))
            alive = np.flatnonzero(found != keys.missing)
            places, prefix = places[alive], found[alive]
            piece = piece_of_prefix[prefix]
            if depth == 0:
                single[places] = piece
            else:
                start = places[piece != UNKNOWN]
                edges.append((start, start + depth + 1, piece[piece != UNKNOWN]))
        edges.append((characters, characters + 1, single[characters]))
        start, end, piece = map(np.concatenate, zip(*edges))
        word_at = np.repeat(np.arange(len(words)), word_end - word_start + 1)
        return Lattice(start, end, piece, word_start, word_end, word_at)


class FastUnigram:
    """Gives the ids of `Unigram.encode`, sooner."""

    cuts: Cuts | None = None

    def __init__(self, scheme: Unigram) -> None:
        self.scheme = scheme

    def work_out(self, words: Sequence[str]) -> Iterable[Any]:
        if len(words) < SMALL_BATCH or not self.scheme.scores:
            return [tuple(self.scheme.encode(word)) for word in words]
        trie, scores, piece_ids = self.tables
        lattice = trie.lattice([word if len(word) <= LONG_WORD else "" for word in words])
        pieces, owners = lattice.best_pieces(scores)
        ids = tuple(piece_ids[pieces].tolist())
        cuts = owners.searchsorted(range(len(words) + 1))
        encoded = [ids[start:end] for start, end in pairwise(cuts.tolist())]
        # Long words, and those with an unknown character, go the plain way.
        awkward = owners[(pieces == UNKNOWN) | (piece_ids[pieces] == self.scheme.unknown_id)]
        for index in {*awkward.tolist(), *np.flatnonzero(np.diff(cuts) == 0).tolist()}:
            encoded[index] = tuple(self.scheme.encode(words[index]))
        return encoded

    @cached_property
    def tables(self) -> tuple[PieceTrie, Floats, Ints]:
        """The pieces, their scores and their ids. The last score and id are those of UNKNOWN."""
        scores = self.scheme.scores
        ids = np.array([*map(self.scheme.vocab.__getitem__, scores), UNKNOWN], np.intp)
        return PieceTrie(list(scores)), np.array([*scores.values(), self.scheme.unknown_score]), ids
