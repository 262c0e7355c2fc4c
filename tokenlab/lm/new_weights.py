"""Weights that have learned nothing yet: a tiny model, LoRA adapters, and rows for new tokens."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tokenlab.errors import TokenlabError, at_least, one_of
from tokenlab.lm.checks import known_ids
from tokenlab.lm.llama import Config, Llama, weight_shapes
from tokenlab.pipeline.tokenizer import Tokenizer
from tokenlab.schemes.bpe import BPE
from tokenlab.schemes.fast.bpe_encoder import merge_by_rank

RANDOM_NAME = "tiny stand-in, random weights"
TRAINED_NAME = "tiny stand-in, trained here"
_HEAD_SIZE = 16


def random_model(
    vocabulary: Tokenizer | int,
    *,
    tied: bool = True,
    width: int = 32,
    layers: int = 2,
    context: int = 2048,
    stop_ids: Sequence[int] = (),
    seed: int = 0,
) -> Llama:
    """An untrained model with a row for each id of a tokenizer, or with that many rows."""
    if isinstance(vocabulary, Tokenizer):
        vocabulary = vocabulary.ids[-1] + 1  # more than vocab_size, where ids have gaps
    rows = at_least(1, vocabulary, "The vocabulary size")
    heads, rest = divmod(at_least(_HEAD_SIZE, width, "width"), _HEAD_SIZE)
    if rest:
        raise TokenlabError(f"width must be a multiple of {_HEAD_SIZE}, not {width}.")
    config = Config(
        width=width,
        inner_width=2 * width,
        layers=at_least(1, layers, "layers"),
        heads=heads,
        key_heads=heads,
        head_size=_HEAD_SIZE,
        context=at_least(1, context, "context"),
        stop_ids=tuple(known_ids(stop_ids, rows, "stop_ids").tolist()),
    )
    rng = np.random.default_rng(at_least(0, seed, "seed"))
    weights = {
        name: random_matrix(shape, rng) if len(shape) == 2 else np.ones(shape, np.float32)
        for name, shape in weight_shapes(config, rows, tied).items()
    }
    return Llama(RANDOM_NAME, config, weights, stand_in=True)


def random_matrix(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Scaled so that a vector keeps about its size on the way through."""
    return rng.standard_normal(shape, dtype=np.float32) / shape[1] ** 0.5


def add_lora(model: Llama, rank: int = 4, seed: int = 0) -> Llama:
    """LoRA: each matrix W of the layers learns as W + B @ A. The two tables get no adapter."""
    if has_lora(model):
        raise TokenlabError("This model has adapters already. Add them to the one it came from.")
    rank = at_least(1, rank, "rank")
    rng = np.random.default_rng(at_least(0, seed, "seed"))
    weights = dict(model.weights)
    for name, matrix in model.weights.items():
        if name.startswith("layers.") and matrix.ndim == 2:
            outputs, inputs = matrix.shape
            weights[f"{name}.lora.a"] = random_matrix((rank, inputs), rng)
            # B starts at zero, so the adapter changes nothing until it has learned.
            weights[f"{name}.lora.b"] = np.zeros((outputs, rank), np.float32)
    return replace(model, weights=weights)


def has_lora(model: Llama) -> bool:
    return any(".lora." in name for name in model.weights)


def merged_weights(model: Llama) -> dict[str, np.ndarray]:
    """The weights with every adapter added into its matrix."""
    weights = {name: weight for name, weight in model.weights.items() if ".lora." not in name}
    for name, weight in weights.items():
        if f"{name}.lora.a" in model.weights:
            weights[name] = (
                weight + model.weights[f"{name}.lora.b"] @ model.weights[f"{name}.lora.a"]
            )
    return weights


def resize_embeddings(
    model: Llama, old: Tokenizer, new: Tokenizer, init: str = "mean", seed: int = 0
) -> Llama:
    """The model with a fresh row, in both tables, for each id that `new` has and `old` lacks.

    `init` is "mean", "pieces", "random" or "zeros". Rows of old ids stay exactly as they are.
    """
    one_of(["mean", "pieces", "random", "zeros"], init, "init")
    new_ids = added_ids(old, new)
    rng = np.random.default_rng(at_least(0, seed, "seed"))
    old_ids = known_ids(old.ids, len(model.embeddings), f"The tokenizer {old.name}")
    # The highest id decides, not vocab_size: ids may have gaps. A table that is already larger,
    # as many are for speed, keeps its size, and the new token takes over a spare row.
    extra = max(0, new.ids[-1] + 1 - len(model.embeddings))
    weights = dict(model.weights)
    for name in ["embeddings"] if model.tied else ["embeddings", "head"]:
        table = weights[name]
        used = table[old_ids]  # spare rows and gaps were never trained, so they do not count
        mean = used.mean(axis=0)
        spread = used.std(axis=0) if init == "random" else 0
        weights[name] = np.concatenate([table, np.tile(mean, (extra, 1))])
        for token_id in new_ids:
            if init == "pieces" and (pieces := old_pieces(old, new, token_id)):
                row = table[pieces].mean(axis=0)
            elif init == "random":
                row = rng.normal(mean, spread)
            else:  # the mean's logit is the mean of all logits, so it cannot outshout them all
                row = 0 if init == "zeros" else mean
            weights[name][token_id] = row
    return replace(model, weights=weights)


def old_pieces(old: Tokenizer, new: Tokenizer, token_id: int) -> list[int]:
    """The old ids that spell a new token. One from `extend_bpe` may be a part of a character."""
    if token_id not in new.scheme.tokens or not isinstance(bpe := old.scheme, BPE):
        return old.encode(new.token(token_id).text)
    data = new.scheme.tokens[token_id]
    if not bpe.byte_level:
        return bpe.encode(data.decode())
    pieces = merge_by_rank([bytes([byte]) for byte in data], bpe.ranks)
    return [bpe.vocab[piece] for piece in pieces if piece in bpe.vocab]


def added_ids(old: Tokenizer, new: Tokenizer) -> list[int]:
    """The ids that only `new` has. Every other id must mean in both what it meant before."""
    if not (isinstance(old, Tokenizer) and isinstance(new, Tokenizer)):
        raise TokenlabError("Give two tokenizers: the model's own, and the one with new tokens.")
    ids = set(new.ids)
    for token_id in [token.id for token in old.added] if old.scheme is new.scheme else old.ids:
        if token_id not in ids or old.token(token_id).bytes != new.token(token_id).bytes:
            raise TokenlabError(
                f"Id {token_id} is {old.token(token_id).text!r} in the old tokenizer but not in "
                "the new one. Give the old one first, and make the new one with old.with_tokens."
            )
    return sorted(ids.difference(old.ids))
