"""A model's embedding table, how near its rows are to one another, and maps of them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from tokenlab.errors import TokenlabError, at_least, checked_number, checked_real, checked_text
from tokenlab.formats.safetensors import StoredTable
from tokenlab.measure.comparison import UNSPACED_LETTER
from tokenlab.pipeline.tokenizer import Tokenizer
from tokenlab.pipeline.tokens import Token
from tokenlab.sources import models, store
from tokenlab.sources.catalog import CATALOG

Word = str | np.ndarray  # a word, or a vector that the caller has made

BLOCK = 2048  # rows worked on at a time, so that the whole table need not be in memory


class Neighbour(NamedTuple):
    token: Token
    score: float


def cosine(a: np.ndarray, b: np.ndarray) -> float:
    """The cosine of the angle between two vectors: 1 is the same direction, 0 a right angle."""
    lengths = np.linalg.norm(a) * np.linalg.norm(b)
    if lengths == 0:
        raise TokenlabError("A zero vector has no direction, and so no cosine. Use another.")
    return float(np.dot(a, b) / lengths)


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Embeddings:
    """A table with the tokenizer that numbers its rows. Results are worked out in float64."""

    tokenizer: Tokenizer
    # All of it, which takes memory: a table in a file is mapped only when someone asks for this.
    table: np.ndarray = cast(np.ndarray, property(lambda e: getattr(e._rows, "whole", e._rows)))
    name: str = "embeddings"
    origin: np.ndarray | float = 0.0  # taken off every row

    def __init__(
        self,
        tokenizer: Tokenizer,
        table: np.ndarray | StoredTable,
        name: str = "embeddings",
        *,
        origin: np.ndarray | float = 0.0,
    ) -> None:
        self._rows: np.ndarray | StoredTable  # the methods read only the rows that they need
        vars(self).update(tokenizer=tokenizer, _rows=table, name=name, origin=origin)
        needed = self._ids[-1] + 1
        shape: tuple[int, ...] = getattr(table, "shape", ())
        if len(shape) != 2 or shape[0] < needed or shape[1] == 0:
            raise TokenlabError(
                f"{self.tokenizer.name} needs an array of {needed:,} rows, and this table's shape "
                f"is {shape}. Use the tokenizer of the model that the table came from."
            )

    def __repr__(self) -> str:
        return f"<Embeddings {self.name!r}: {len(self._rows):,} rows of {self._rows.shape[1]:,}>"

    def tokens(self, word: str) -> list[Token]:
        """The word's tokens in mid-sentence: after a space, if its script uses spaces."""
        word = checked_text(word).strip()
        found = list(self.tokenizer.tokenize(word if UNSPACED_LETTER.match(word) else f" {word}"))
        if found and not found[0].bytes.strip():
            del found[0]  # the space came out as a token of its own
        if not found:
            raise TokenlabError(f"{word!r} has no tokens, and so no vector. Type a word.")
        if any(token.id == self.tokenizer.scheme.unknown_id for token in found):
            raise TokenlabError(
                f"{word!r} is unknown to {self.name}, in whole or in part, and all unknown text "
                "shares one row. Try another word or another model."
            )
        return found

    def vector(self, word: Word) -> np.ndarray:
        """The word's row. A word of several tokens has none, and gets the mean of theirs."""
        if isinstance(word, str):
            ids = [token.id for token in self.tokens(word)]
            return self._rows[ids].mean(axis=0, dtype=float) - self.origin
        width = self._rows.shape[1]
        if getattr(word, "shape", ()) != (width,) or not np.isfinite(word).all():
            raise TokenlabError(f"Pass a word, or an array of {width:,} finite numbers.")
        return word.astype(float)

    def directions(self, words: Iterable[Word]) -> np.ndarray:
        """The words' vectors, one to a row, each scaled to length 1."""
        if isinstance(words, str):
            raise TokenlabError("Pass a list of words, such as text.split(), not one string.")
        rows = []
        for word in words:
            vector = self.vector(word)
            if not vector.any():
                what = repr(word) if isinstance(word, str) else "This"
                raise TokenlabError(
                    f"{what} is a zero vector in {self.name}, so it has no direction to compare. "
                    "Try a word that occurred in training."
                )
            rows.append(vector / np.linalg.norm(vector))
        return np.array(rows).reshape(-1, self._rows.shape[1])

    def similarity(self, one: Word, other: Word) -> float:
        """The cosine between two words."""
        return cosine(*self.directions([one, other]))

    def similarities(self, words: Iterable[Word]) -> np.ndarray:
        """The cosine between every two of the words, as a square array."""
        directions = self.directions(words)
        return directions @ directions.T

    def scores(self, word: Word, by: str = "cosine") -> np.ndarray:
        """The "cosine", "dot" product or "distance" to every row. A zero row's cosine is 0."""
        if by not in ("cosine", "dot", "distance"):
            raise TokenlabError(f"Compare by 'cosine', 'dot' or 'distance', not by {by!r}.")
        vector = self.directions([word])[0] if by == "cosine" else self.vector(word)
        if by == "distance":
            return np.concatenate(
                [np.linalg.norm(rows - vector, axis=1) for rows in self._from_origin()]
            )
        dots = np.concatenate([np.einsum("ij,j->i", rows, vector) for rows in self._blocks()])
        dots -= np.sum(self.origin * vector)
        if by == "dot":
            return dots
        return np.divide(dots, self._lengths, out=np.zeros_like(dots), where=self._lengths > 0)

    def neighbours(self, word: Word, count: int = 8, by: str = "cosine") -> list[Neighbour]:
        """The nearest tokens, without the word's own. A tie goes to the lower id."""
        if checked_number(count, "count") < 0:
            raise TokenlabError(f"Cannot list {count} neighbours. Ask for 0 or more.")
        scores = self.scores(word, by)
        own = [token.id for token in self.tokens(word)] if isinstance(word, str) else []
        ids = self._ids[(self._lengths[self._ids] > 0) & ~np.isin(self._ids, own)]
        # Rounding keeps a tie a tie, whatever the processor does with the last digits.
        farness = np.round(scores[ids] if by == "distance" else -scores[ids], 9)
        nearest = ids[np.argsort(farness, kind="stable")[:count]].tolist()
        return [Neighbour(self.tokenizer.token(at), float(scores[at])) for at in nearest]

    def centred(self) -> "Embeddings":
        """The same table, measured from its mean row instead of from zero."""
        name = self.name.removesuffix(", centred") + ", centred"
        total = sum(rows.sum(axis=0, dtype=float) for rows in self._blocks())
        return type(self)(self.tokenizer, self._rows, name, origin=total / len(self._rows))

    def _blocks(self) -> Iterator[np.ndarray]:
        return (self._rows[start : start + BLOCK] for start in range(0, len(self._rows), BLOCK))

    def _from_origin(self) -> Iterator[np.ndarray]:
        return (np.subtract(rows, self.origin, dtype=float) for rows in self._blocks())

    @cached_property
    def _lengths(self) -> np.ndarray:
        return np.sqrt(np.concatenate([np.einsum("ij,ij->i", b, b) for b in self._from_origin()]))

    @cached_property
    def _ids(self) -> np.ndarray:
        return np.array(self.tokenizer.ids, np.int64)  # a table may have rows that no token uses


class Slice(Embeddings):
    """A table's first rows only. BPE gives the lowest ids to its commonest tokens."""

    def tokens(self, word: str) -> list[Token]:
        found = super().tokens(word)
        if any(token.id >= len(self._rows) for token in found):
            raise TokenlabError(
                f"{word!r} is outside this slice, which has only the first {len(self._rows):,} "
                "rows of the model's table. Try a more common English word."
            )
        return found

    @cached_property
    def _ids(self) -> np.ndarray:
        return np.arange(len(self._rows), dtype=np.int64)


def table_download(name: str) -> str:
    """The download that holds this model's table."""
    tables = {key.removesuffix("-embeddings"): key for key in CATALOG if CATALOG[key].tensor}
    if name not in tables:
        raise TokenlabError(f"There is no table for {name!r}. Pick from {', '.join(tables)}.")
    return tables[name]


def load_embeddings(name: str) -> Embeddings:
    """The tokenizer and input table of "bert", "bert-multilingual", "gpt2" or "gpt2-slice"."""
    return _opened(name, store.locate(table_download(name)) / "embeddings.safetensors")


@cache
def _opened(name: str, path: Path) -> Embeddings:
    kind = Slice if CATALOG[table_download(name)].is_slice else Embeddings
    return kind(models.load(name.removesuffix("-slice")), StoredTable(path), name)


class Projection(NamedTuple):
    points: np.ndarray  # an x and a y for each vector
    kept: tuple[float, float] | None  # each axis's share of the variance; t-SNE has no such thing


def pca(vectors: np.ndarray) -> Projection:
    """The vectors' shadow on the plane in which they vary most."""
    from sklearn.decomposition import PCA

    vectors = _checked(vectors, least=2, job="A map")
    if _distinct(vectors) == 1:
        raise TokenlabError("These words all have the same vector. Add a different word.")
    fitted = PCA(min(2, vectors.shape[1]), svd_solver="full").fit(vectors)
    points = np.zeros((len(vectors), 2))
    kept = [*fitted.explained_variance_ratio_, 0]
    for axis, values in enumerate(fitted.transform(vectors).T):
        # An axis may point either way. Turn it so that the first point off zero is negative.
        off_zero = values[np.abs(values) > 1e-9 * np.abs(vectors).max()]
        if off_zero.size:
            points[:, axis] = -np.sign(off_zero[0]) * values
    return Projection(points, (float(kept[0]), float(kept[1])))


def tsne(vectors: np.ndarray, perplexity: float = 5, seed: int | None = 0) -> Projection:
    """A layout that keeps about `perplexity` neighbours near each point. Gaps mean little."""
    from sklearn.manifold import TSNE

    vectors = _checked(vectors, least=3, job="t-SNE")
    if not 1 <= checked_real(perplexity, "perplexity") < len(vectors):
        raise TokenlabError(f"Set perplexity from 1 to {len(vectors) - 1}, not {perplexity}.")
    seed = None if seed is None else at_least(0, seed, "seed")
    # For a few words the exact method is also the faster.
    method = "exact" if len(vectors) <= 200 else "barnes_hut"
    layout = TSNE(perplexity=perplexity, init="random", method=method, random_state=seed)
    return Projection(layout.fit_transform(vectors), None)


def clusters(vectors: np.ndarray, count: int) -> list[int]:
    """Each vector's group by k-means. Groups are numbered in the order they first appear."""
    from sklearn.cluster import KMeans

    vectors = _checked(vectors, least=1, job="Clustering")
    most = _distinct(vectors)
    if not 1 <= checked_number(count, "count") <= most:
        raise TokenlabError(f"Cannot make {count} groups of these. Ask for 1 to {most}.")
    labels = KMeans(count, n_init=50, random_state=0).fit_predict(vectors).tolist()
    order = list(dict.fromkeys(labels))
    return [order.index(label) for label in labels]


def _checked(vectors: np.ndarray, least: int, job: str) -> np.ndarray:
    try:
        vectors = np.asarray(vectors, dtype=float)
    except (TypeError, ValueError):
        vectors = np.array(np.nan)
    if vectors.size and (vectors.ndim != 2 or not np.isfinite(vectors).all()):
        raise TokenlabError(f"{job} takes rows of finite numbers. Pass emb.directions(words).")
    if not vectors.size or len(vectors) < least:
        raise TokenlabError(f"{job} needs {least} or more words, not {len(vectors)}. Add some.")
    return vectors


def _distinct(vectors: np.ndarray) -> int:
    return len(np.unique(vectors, axis=0))
