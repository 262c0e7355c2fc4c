"""Compression and fertility: of one tokenizer on one text, and of several as a table."""

import os
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import regex

from tokenlab.errors import TokenlabError, checked_text
from tokenlab.files import write_csv
from tokenlab.pipeline.tokenizer import Tokenizer, check_tokenizer
from tokenlab.pipeline.tokens import Span, Token

_LETTER = regex.compile(r"\p{L}")
UNSPACED_LETTER = regex.compile(
    r"(?=\p{L})[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
)
_INSIDE_PUNCTUATION = regex.compile(r"\P{P}(?:.*\P{P})?")


def has_spaces(text: str) -> bool:
    """Whether whitespace marks this text's words. In Chinese or Thai, it marks clauses at most."""
    if text.count("፡") > text.count(" "):  # traditional Amharic puts this sign between words
        return False
    return 10 * len(UNSPACED_LETTER.findall(text)) <= len(_LETTER.findall(text))


def word_spans(text: str) -> Iterator[Span]:
    """Where each word stands, less the punctuation round it: a comma does not split a word."""
    for word in re.finditer(r"\S+", text):
        yield (_INSIDE_PUNCTUATION.search(text, *word.span()) or word).span()


def compression_ratio(tok: Tokenizer, text: str) -> float:
    """UTF-8 bytes per token. More is better, unless text is lost: then it warns."""
    tokens = _count_tokens(tok, text)
    if not tokens:
        raise TokenlabError("This text has no tokens to measure. Give it a word or more.")
    return len(text.encode("utf-8")) / tokens


def fertility(tok: Tokenizer, text: str, per: str = "word") -> float:
    """Tokens per word, or per character. A word is whatever stands between whitespace."""
    if per not in ("word", "char"):
        raise TokenlabError(f'per must be "word" or "char", not {per!r}.')
    tokens = _count_tokens(tok, text)
    units = len(text.split()) if per == "word" else len(text)
    if not units:
        raise TokenlabError("This text has nothing to count. Give it a word or more.")
    if per == "word" and not has_spaces(text):
        warnings.warn('Spaces do not mark the words of this text. Use per="char".', stacklevel=2)
    return tokens / units


def share_lost(tok: Tokenizer, text: str, ids: Sequence[int]) -> float:
    """How much of the text its ids do not hold, from 0 to 1. White space does not count."""
    if tok.scheme.unknown_id in ids:
        unknown = [token for token in tok.tokenize(text) if token.id == tok.scheme.unknown_id]
        lost = {place for token in unknown for place in range(*token.span)}
        counted = {place for place, character in enumerate(text) if not character.isspace()}
        return len(lost & counted) / len(counted) if lost & counted else len(lost) / len(text)
    decoded = tok.decode(ids)
    if decoded == text:
        return 0.0
    if not ids:
        return 1.0
    letters = _letters(text)  # a normalizer, or a BPE with no unknown token, may drop some
    return max(letters - _letters(decoded), 0) / max(letters, 1)


def _count_tokens(tok: Tokenizer, text: str) -> int:
    check_tokenizer(tok)
    ids = tok.encode(text)
    if ids and (share := share_lost(tok, text, ids)):
        warnings.warn(
            f"{tok.name} loses {percent(share)} of this text, so it seems to need fewer tokens "
            "than it would. Do not compare it with a tokenizer that keeps the text.",
            stacklevel=3,
        )
    return len(ids)


def percent(share: float) -> str:
    """A share that is not zero never shows as 0%."""
    return "under 1%" if 0 < share < 0.01 else f"{share:.0%}"


class Measures(NamedTuple):
    """One tokenizer on one text. None stands where a measure would mean nothing."""

    text: str  # its name
    tokenizer: str
    tokens: int
    bytes_per_token: float | None
    tokens_per_word: float | None
    tokens_per_char: float
    words_split: float | None  # a share, from 0 to 1
    premium: float | None  # its tokens over those of the baseline text
    unknown_tokens: int
    ends_inside_char: int  # tokens whose last character goes on in the next token
    exact: bool  # decoding gives the text back
    loses_text: bool  # it has unknown tokens, or drops letters
    best: bool = False  # the fewest tokens for this text, among tokenizers that lose none of it
    share_lost: float = 0.0


def compare(
    tokenizers: Iterable[Tokenizer], texts: Mapping[str, str] | str, baseline: str | None = None
) -> list[Measures]:
    """A row for each text and tokenizer. `texts` maps names to texts.

    If the texts are translations of one another, name one as the `baseline` to get premiums.
    """
    toks, named = _checked_tokenizers(tokenizers), _checked_texts(texts, baseline)
    table = {name: compare_documents(toks, name, [text]) for name, text in named.items()}
    rows = []
    for name, group in table.items():
        for place, row in enumerate(group):
            if row.tokens_per_word is not None:
                text = named[name]
                split = _split_words(text, toks[place].tokenize(text))
                row = row._replace(words_split=split / len(text.split()))
            base = None if baseline is None else table[baseline][place]
            # A count of tokens is no price for text that never arrives.
            if base and base.tokens and not (row.loses_text or base.loses_text):
                row = row._replace(premium=row.tokens / base.tokens)
            rows.append(row)
    return rows


def compare_documents(
    tokenizers: Iterable[Tokenizer], name: str, documents: Iterable[str]
) -> list[Measures]:
    """A row for each tokenizer, over documents that are read once and encoded one by one."""
    toks, size = _checked_tokenizers(tokenizers), Counter[str]()
    tallies: list[dict[str, Any]] = [Counter() for _ in toks]
    for text in documents:
        size.update(bytes=len(text.encode()), characters=len(text), words=len(text.split()))
        size["unspaced"] += 0 if has_spaces(text) else len(text)
        for tok, tally in zip(toks, tallies):
            tally.update(_counts(tok, text))
    words = 0 if 10 * size["unspaced"] > size["characters"] else size["words"]
    fewest = min((tally["tokens"] for tally in tallies if not tally["lost"]), default=None)
    return [
        Measures(
            text=name,
            tokenizer=tok.name,
            tokens=tally["tokens"],
            bytes_per_token=size["bytes"] / tally["tokens"] if tally["tokens"] else None,
            tokens_per_word=tally["tokens"] / words if words else None,
            tokens_per_char=tally["tokens"] / size["characters"],
            words_split=None,
            premium=None,
            unknown_tokens=tally["unknown"],
            ends_inside_char=tally["inside"],
            exact=not tally["altered"],
            loses_text=tally["lost"] > 0,
            best=tally["tokens"] == fewest and not tally["lost"],
            share_lost=tally["lost"] / size["characters"],
        )
        for tok, tally in zip(toks, tallies)
    ]


def save_csv(
    rows: Iterable[Measures], path: str | os.PathLike[str], overwrite: bool = False
) -> None:
    """Write what `compare` returned as a file for a spreadsheet."""
    write_csv(path, [Measures._fields, *rows], overwrite)


def ends_inside_char(tokens: Sequence[Token]) -> int:
    """A token ends inside a character if the next one starts with a continuation byte, 10xxxxxx."""
    return sum(b"\x80" <= token.bytes[:1] <= b"\xbf" for token in tokens[1:])


def _counts(tok: Tokenizer, text: str) -> dict[str, float]:
    ids = tok.encode(text)
    is_exact = tok.scheme.unknown_id not in ids and tok.decode(ids) == text
    return {
        "tokens": len(ids),
        "unknown": sum(token_id == tok.scheme.unknown_id for token_id in ids),
        "inside": ends_inside_char(list(map(tok.token, ids))),
        "altered": not is_exact,
        "lost": 0 if is_exact else len(text) * share_lost(tok, text, ids),
    }


def _split_words(text: str, tokens: Sequence[Token]) -> int:
    """How many words have a part in more than one token."""
    starts, ends = [0] * (len(text) + 1), [0] * (len(text) + 1)
    for token in tokens:
        if token.bytes.strip():  # a lone space before a word is no part of it
            starts[token.span[0]] += 1
            ends[token.span[1]] += 1
    started, ended = list(accumulate(starts)), list(accumulate(ends))
    return sum(started[end - 1] - ended[start] > 1 for start, end in word_spans(text))


def _letters(text: str) -> int:
    """Counted so that a change of case, accents or spacing makes no difference."""
    return sum(map(str.isalnum, unicodedata.normalize("NFKD", text)))


def _checked_tokenizers(tokenizers: Iterable[Tokenizer]) -> list[Tokenizer]:
    toks = list(tokenizers) if isinstance(tokenizers, Iterable) else [tokenizers]
    if not toks or not all(isinstance(tok, Tokenizer) for tok in toks):
        raise TokenlabError('Give a list of one or more tokenizers, such as [tl.load("gpt2")].')
    named: dict[str, Tokenizer] = {}
    for tok in toks:  # every BPE that we train is called BPE, and its rows must be told apart
        name, number = tok.name, 1
        while name in named:
            number += 1
            name = f"{tok.name} ({number})"
        named[name] = tok if name == tok.name else tok.with_name(name)
    return list(named.values())


def _checked_texts(texts: Mapping[str, str] | str, baseline: str | None) -> Mapping[str, str]:
    texts = {"text": texts} if isinstance(texts, str) else texts
    if not isinstance(texts, Mapping) or not texts:
        raise TokenlabError('Give one text, or texts by name, such as {"English": "Good day."}.')
    for name, text in texts.items():
        if not checked_text(text, f"The text {name!r}"):
            raise TokenlabError(f"{name!r} is empty. Give it a word or more.")
    if baseline is not None and baseline not in texts:
        names = ", ".join(map(repr, texts))
        raise TokenlabError(f"The baseline {baseline!r} is none of the texts. Pick from {names}.")
    return texts
