"""tiktoken's files: one line to a token, its bytes in base64 and then its rank, which is its id.

The file holds neither the pattern nor the special tokens, so we read only encodings that we know.
"""

import hashlib
import io
from binascii import a2b_base64
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tokenlab.errors import TokenlabError
from tokenlab.pipeline.added import AddedToken
from tokenlab.pipeline.patterns import GPT4, O200K, pattern_split
from tokenlab.pipeline.tokenizer import Tokenizer
from tokenlab.schemes.bpe import BPE
from tokenlab.schemes.bpe_textbook import Pair
from tokenlab.schemes.fast.packed_ranks import ranks_from_ids

READ_AT_MOST = 8_000_000  # bytes; twice the largest encoding below


class Encoding(NamedTuple):
    sha256: str
    pattern: str
    special_ids: dict[str, int]


ENCODINGS = {
    "cl100k_base": Encoding(
        "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7",
        GPT4,
        {
            "<|endoftext|>": 100257,
            "<|fim_prefix|>": 100258,
            "<|fim_middle|>": 100259,
            "<|fim_suffix|>": 100260,
            "<|endofprompt|>": 100276,
        },
    ),
    "o200k_base": Encoding(
        "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d",
        O200K,
        {"<|endoftext|>": 199999, "<|endofprompt|>": 200018},
    ),
}


def read_tiktoken(path: Path, name: str) -> Tokenizer:
    """The tokenizer in a .tiktoken file."""
    with path.open("rb") as file:
        data = file.read(READ_AT_MOST).replace(b"\r\n", b"\n")  # Git on Windows changes line ends
    encoding = _identified(data, path, name)
    lines = map(bytes.split, io.BytesIO(data))
    vocab = {a2b_base64(token): int(rank) for token, rank in lines}
    return from_ranks(vocab, encoding.pattern, encoding.special_ids, name)


def from_ranks(
    vocab: dict[bytes, int], pattern: str, special_ids: Mapping[str, int], name: str
) -> Tokenizer:
    return Tokenizer(
        BPE(vocab, _ranks(vocab), whole_words=True),
        name,
        added=[AddedToken(i, text, special=True) for text, i in special_ids.items()],
        pre_tokenizers=[pattern_split(pattern)],
        config={"eos_token": "<|endoftext|>"} if "<|endoftext|>" in special_ids else {},
    )


def _ranks(vocab: dict[bytes, int]) -> Mapping[Pair, int]:
    """What `bpe.pair_ranks` gives, without ever holding all the pairs as objects."""
    numbers = np.fromiter(chain.from_iterable(_merges(vocab)), np.uint32)
    return ranks_from_ids(vocab, numbers.reshape(-1, 4))


def _merges(vocab: dict[bytes, int]) -> Iterator[tuple[int, int, int, int]]:
    """The ids of two tokens and of the third that they spell, whose id is also the rank."""
    for token, token_id in vocab.items():
        for cut in range(1, len(token)):
            left = vocab.get(token[:cut])
            if left is not None and token[cut:] in vocab:
                yield left, vocab[token[cut:]], token_id, token_id


def _identified(data: bytes, path: Path, name: str) -> Encoding:
    checksum = hashlib.sha256(data).hexdigest()
    for encoding in ENCODINGS.values():
        if encoding.sha256 == checksum:
            return encoding
    # A file cut off at the end of a line still parses, and would give wrong ids.
    for claimed in (path.stem, name):
        if claimed in ENCODINGS:
            raise TokenlabError(
                f"{path} is not the whole of {claimed}: its checksum differs, so it is cut off "
                f"or changed. Delete it and run `tokenlab fetch {claimed}`."
            )
    raise TokenlabError(
        f"{path} is not a whole tiktoken encoding that we know ({', '.join(ENCODINGS)}), and such "
        "a file does not say how to split text. If it is one of those, download it again; "
        "if not, load the model's tokenizer.json."
    )
