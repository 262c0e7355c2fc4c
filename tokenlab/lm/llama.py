"""The Llama architecture: ids → rows → attention and feed-forward layers → logits.

`x` is always (rows, tokens, width).
"""

import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from tokenlab.errors import TokenlabError
from tokenlab.lm.checks import checked_mask, checked_positions, fits_context, known_ids

Weights = Mapping[str, np.ndarray]

_SLICE = 256  # tokens read at once; attention's grid for 8,192 at once would take gigabytes


class KVCache:
    """Each layer's keys and values so far, so that no token is read twice. `len` counts tokens."""

    def __init__(self) -> None:
        # A layer's name to two arrays of (rows, key heads, 1, tokens, head size).
        self.layers: dict[str, tuple[np.ndarray, np.ndarray]] = {}

    def extend(
        self, layer: str, keys: np.ndarray, values: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Keep the new tokens' keys and values, and return those of all the tokens."""
        if layer in self.layers:
            old_keys, old_values = self.layers[layer]
            keys = np.concatenate([old_keys, keys], axis=-2)
            values = np.concatenate([old_values, values], axis=-2)
        self.layers[layer] = keys, values
        return keys, values

    @property
    def nbytes(self) -> int:
        return sum(keys.nbytes + values.nbytes for keys, values in self.layers.values())

    def __len__(self) -> int:
        return next((keys.shape[-2] for keys, _ in self.layers.values()), 0)

    def __repr__(self) -> str:
        return f"<KVCache: {len(self):,} tokens, {self.nbytes:,} bytes>"

    def _check(self, config: "Config", rows: int) -> None:
        shapes = [keys.shape for keys, _ in self.layers.values()]
        expected = rows, config.key_heads, 1, len(self), config.head_size
        if shapes and shapes != [expected] * config.layers:
            raise TokenlabError(
                "This cache was filled by another model, another number of sequences or a call "
                "that was interrupted. Start a new one with lm.KVCache()."
            )


@dataclass(frozen=True)
class Config:
    width: int  # numbers in a token's vector
    inner_width: int  # and inside a feed-forward layer
    layers: int
    heads: int
    key_heads: int  # several heads may share one key and value, which shrinks the cache
    head_size: int
    context: int  # the most tokens in a row
    rope_theta: float = 10_000.0
    eps: float = 1e-5
    stop_ids: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Llama:
    """A language model. Training and resizing return a new one."""

    name: str
    config: Config
    weights: Weights
    stand_in: bool = False  # made here in place of a real model, and named so

    def __repr__(self) -> str:
        size = sum(weight.size for weight in self.weights.values())
        return f"<Llama {self.name!r}: {self.config.layers} layers, {size:,} parameters>"

    @property
    def embeddings(self) -> np.ndarray:
        """The input table: one row for each id."""
        return self.weights["embeddings"]

    @property
    def head(self) -> np.ndarray:
        """The output table. In a tied model it is the input table."""
        return self.weights.get("head", self.embeddings)

    @property
    def tied(self) -> bool:
        return "head" not in self.weights

    def logits(
        self,
        ids: ArrayLike,
        attention_mask: ArrayLike | None = None,
        position_ids: ArrayLike | None = None,
        cache: KVCache | None = None,
        last_only: bool = False,
    ) -> np.ndarray:
        """A score for every id as the next token, after each token or only after the last.

        `ids` is one list or a table of rows. With a cache, pass only the ids that are new to it.
        """
        past = len(cache or ())
        rows, positions, visible = checked_inputs(self, ids, attention_mask, position_ids, past)
        if cache is not None:
            cache._check(self.config, len(rows))
        elif rows.shape[1] > _SLICE:
            cache = KVCache()  # for this call alone: later slices must see the earlier ones
        with one_thread():
            slices = []
            for start in range(0, rows.shape[1], _SLICE):
                part = slice(start, start + _SLICE)
                seen = visible[:, part, : past + part.stop]
                slices.append(forward(self, rows[:, part], positions[:, part], seen, cache))
            x = slices[-1][:, -1] if last_only else np.concatenate(slices, axis=1)
            logits = x @ self.head.T
        return logits[0] if np.ndim(ids) == 1 else logits


def checked_inputs(
    model: Llama, ids: ArrayLike, mask: ArrayLike | None, positions: ArrayLike | None, past: int = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The ids, their positions and what each may see, checked and with defaults filled in."""
    table = np.atleast_2d(known_ids(ids, len(model.embeddings), "The ids", (1, 2)))
    if not table.size:
        raise TokenlabError("There are no ids to read. Give the model at least one token.")
    rows, new = table.shape
    fits_context(past + new, model.config.context)
    if positions is None:
        positions = np.tile(np.arange(past, past + new), (rows, 1))
    allowed = np.ones((1, 1, past + new), bool)
    if mask is not None:
        allowed = checked_mask(mask, rows, new, past, single=np.ndim(ids) == 1)
    positions = checked_positions(positions, table.shape, model.config.context)
    return table, positions, visible_tokens(allowed, new, past)


def forward(
    model: Llama,
    ids: np.ndarray,
    positions: np.ndarray,
    visible: np.ndarray,
    cache: KVCache | None = None,
    trail: list[np.ndarray] | None = None,
) -> np.ndarray:
    """Each token's last vector. Times the output table, that gives the logits."""
    config, weights = model.config, model.weights

    def normed(x: np.ndarray, name: str) -> np.ndarray:
        if trail is not None:  # training retraces these steps backwards
            trail.append(x)
        return rms_norm(x, weights[name], config.eps)

    angles = rotary_angles(positions, config.head_size, config.rope_theta)
    x = model.embeddings[ids]
    for layer in range(config.layers):
        name = f"layers.{layer}.attention"
        x = x + attention(model, normed(x, f"{name}.norm"), name, angles, visible, cache)
        name = f"layers.{layer}.feed_forward"
        x = x + feed_forward(normed(x, f"{name}.norm"), weights, name)
    return normed(x, "norm")


def attention(
    model: Llama,
    x: np.ndarray,
    name: str,
    angles: np.ndarray,
    visible: np.ndarray,
    cache: KVCache | None,
) -> np.ndarray:
    """Let each token take from those it can see. Nowhere else do tokens meet."""
    queries, keys, values = project(model, x, name, angles)
    if cache is not None:
        keys, values = cache.extend(name, keys, values)
    mixed = attention_shares(queries, keys, visible) @ values
    return linear(join_heads(mixed), model.weights, f"{name}.output")


def project(model: Llama, x: np.ndarray, name: str, angles: np.ndarray) -> list[np.ndarray]:
    """What each token looks for (query), is found by (key) and hands over (value)."""
    key_heads, head_size = model.config.key_heads, model.config.head_size
    queries, keys, values = (
        split_heads(linear(x, model.weights, f"{name}.{part}"), key_heads, head_size)
        for part in ("query", "key", "value")
    )
    return [rotate(queries, angles), rotate(keys, angles), values]


def weight_shapes(config: Config, rows: int, tied: bool) -> dict[str, tuple[int, ...]]:
    """Every weight's name and shape. A matrix is (outputs, inputs)."""
    width, inner = config.width, config.inner_width
    queries, keys = config.heads * config.head_size, config.key_heads * config.head_size
    layer: dict[str, tuple[int, ...]] = {
        "attention.norm": (width,),
        "attention.query": (queries, width),
        "attention.key": (keys, width),
        "attention.value": (keys, width),
        "attention.output": (width, queries),
        "feed_forward.norm": (width,),
        "feed_forward.gate": (inner, width),
        "feed_forward.up": (inner, width),
        "feed_forward.down": (width, inner),
    }
    shapes = {f"layers.{n}.{part}": layer[part] for n in range(config.layers) for part in layer}
    shapes |= {"norm": (width,), "embeddings": (rows, width)}
    return shapes if tied else shapes | {"head": (rows, width)}


def softmax(scores: np.ndarray) -> np.ndarray:
    """Scores to probabilities, along the last axis. A score of -inf gets exactly 0."""
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))  # less the largest: no overflow
    return odds / odds.sum(axis=-1, keepdims=True)


def sigmoid(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(x / 2)  # 1 / (1 + exp(-x)), without overflow


def rms(x: np.ndarray, eps: float) -> np.ndarray:
    return np.sqrt((x * x).mean(axis=-1, keepdims=True) + eps)


def rms_norm(x: np.ndarray, gain: np.ndarray, eps: float) -> np.ndarray:
    """Bring every token's vector to the same size."""
    return x / rms(x, eps) * gain


def flat(x: np.ndarray) -> np.ndarray:
    """All the rows' tokens as one matrix, so that one product serves the whole batch."""
    return x.reshape(-1, x.shape[-1])


def linear(x: np.ndarray, weights: Weights, name: str) -> np.ndarray:
    """x times a weight matrix, plus a LoRA adapter's correction if the matrix has one."""
    y = flat(x) @ weights[name].T
    if f"{name}.lora.a" in weights:
        y += flat(x) @ weights[f"{name}.lora.a"].T @ weights[f"{name}.lora.b"].T
    return y.reshape(*x.shape[:-1], -1)


def feed_forward(x: np.ndarray, weights: Weights, name: str) -> np.ndarray:
    """Work on each token alone: widen, gate, and narrow again."""
    gate, up = linear(x, weights, f"{name}.gate"), linear(x, weights, f"{name}.up")
    return linear(gate * sigmoid(gate) * up, weights, f"{name}.down")


def rotary_angles(positions: np.ndarray, head_size: int, theta: float) -> np.ndarray:
    """How far to turn each pair of a head's numbers: the later the token, the further."""
    speeds = 1 / (theta ** (np.arange(0, head_size, 2) / head_size)).astype(np.float32)
    return positions[:, None, None, :, None].astype(np.float32) * speeds


def rotate(x: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Turn queries and keys, so that a score depends on how far apart two tokens are (RoPE)."""
    half, cos, sin = x.shape[-1] // 2, np.cos(angles), np.sin(angles)
    first, second = x[..., :half], x[..., half:]
    return np.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)


def split_heads(x: np.ndarray, key_heads: int, head_size: int) -> np.ndarray:
    """To (rows, key heads, heads that share each, tokens, head size)."""
    return x.reshape(*x.shape[:2], key_heads, -1, head_size).transpose(0, 2, 3, 1, 4)


def join_heads(x: np.ndarray) -> np.ndarray:
    return x.transpose(0, 3, 1, 2, 4).reshape(x.shape[0], x.shape[3], -1)


def visible_tokens(mask: np.ndarray, new: int, past: int) -> np.ndarray:
    """(rows, new, past + new): a token sees itself and earlier tokens, where the mask lets it."""
    reader, read = np.arange(past, past + new)[:, None], np.arange(past + new)
    visible = (read <= reader) & mask
    # Padding on the left would see nothing, and a softmax over nothing is not a number.
    return visible | ((read == reader) & ~visible.any(axis=-1, keepdims=True))


def attention_shares(queries: np.ndarray, keys: np.ndarray, visible: np.ndarray) -> np.ndarray:
    """How much each token takes from each other. One that it may not see gives nothing."""
    scores = queries @ keys.mT / queries.shape[-1] ** 0.5
    return softmax(np.where(visible[:, None, None], scores, -np.inf))


_thread_pools = cache(ThreadpoolController)
_turn = threading.RLock()


@contextmanager
def one_thread() -> Iterator[None]:
    """On products this small, BLAS threads mostly wait for each other on a busy laptop."""
    if sys.platform == "emscripten":  # a browser has one thread, and threadpoolctl warns there
        yield
        return
    # The limit holds for the whole process. Callers take turns, or one would restore another's.
    with _turn, _thread_pools().limit(limits=1, user_api="blas"):
        yield
