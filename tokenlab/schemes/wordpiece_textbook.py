"""WordPiece's training as a textbook gives it. It is BPE's loop, with another score.

Here a word's first piece starts with a space, so that two pieces join as they do in BPE.
`spelled` gives BERT's form, in which all the other pieces start with ##.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise

from tokenlab.schemes.bpe_textbook import Pair, Word, count_pairs, merge_pair


def single_characters(word: str) -> Word:
    return tuple(map(str.encode, [" " + word[0], *word[1:]]))


def spelled(piece: bytes) -> str:
    return piece[1:].decode() if piece.startswith(b" ") else "##" + piece.decode()


def count_pieces(words: Mapping[Word, int]) -> Counter[bytes]:
    piece_counts: Counter[bytes] = Counter()
    for word, count in words.items():
        for piece in word:
            piece_counts[piece] += count
    return piece_counts


def best_pair(pairs: Counter[Pair], pieces: Counter[bytes]) -> Pair:
    """The pair whose two pieces are most rarely apart. A tie goes to the greatest pair."""
    return max((count / (pieces[a] * pieces[b]), (a, b)) for (a, b), count in pairs.items())[1]


def training_steps(
    word_counts: Mapping[str, int],
    choose: Callable[[Counter[Pair], Counter[bytes]], Pair] = best_pair,
) -> Iterator[Pair]:
    """Merge the best pair, again and again, until no pair is left."""
    words = {single_characters(word): count for word, count in word_counts.items()}
    pairs, pieces = count_pairs(words), count_pieces(words)
    while pairs:
        best = choose(pairs, pieces)
        yield best
        # Only the words that hold the pair change, so only they are counted again.
        changing = [word for word in words if best[0] in word and best in pairwise(word)]
        before = {word: words.pop(word) for word in changing}
        after = {merge_pair(word, best): count for word, count in before.items()}
        words |= after
        pairs.update(count_pairs(after))
        pairs -= count_pairs(before)  # this also removes the pairs that no longer occur
        pieces.update(count_pieces(after))
        pieces.subtract(count_pieces(before))
