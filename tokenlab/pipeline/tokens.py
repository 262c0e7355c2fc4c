"""Tokens as a reader wants them: each with its id, its bytes and its place in the text."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple, SupportsIndex, overload

from tokenlab.schemes.scheme import Scheme

Span = tuple[int, int]


class Token(NamedTuple):
    id: int
    bytes: bytes
    span: Span  # text[start:end]; tokens that share one character share its span
    piece: str  # as the vocabulary file spells it, such as Ġthe, ▁the or ##ing
    special: bool = False

    @property
    def text(self) -> str:
        r"""The bytes as text. A part of a character comes out as \xe4."""
        return self.bytes.decode("utf-8", errors="backslashreplace")


class Drawn:
    """Data that a notebook shows through the function of `views` that `view` names."""

    view: str

    def _repr_html_(self) -> str:
        from tokenlab import views

        return getattr(views, self.view)(self)


class Tokens(list[Token], Drawn):
    """A list of tokens that a notebook draws in colour."""

    view = "tokens"
    label: str = ""  # says so when the tokenizer is a stand-in

    @overload
    def __getitem__(self, index: SupportsIndex) -> Token: ...
    @overload
    def __getitem__(self, index: slice) -> "Tokens": ...
    def __getitem__(self, index: SupportsIndex | slice) -> "Token | Tokens":
        if not isinstance(index, slice):
            return super().__getitem__(index)
        part = Tokens(super().__getitem__(index))
        part.label = self.label
        return part

    def __repr__(self) -> str:
        return f"Tokens({[token.text for token in self]})"


class Traced(str):
    """Text at some stage, with the span of the original that each character came from."""

    origins: list[Span]

    def __new__(cls, text: str, origins: list[Span] | None = None) -> "Traced":
        self = super().__new__(cls, text)
        self.origins = list(pairwise(range(len(text) + 1))) if origins is None else origins
        return self

    def __getitem__(self, place: slice) -> "Traced":  # type: ignore[override]
        return Traced(super().__getitem__(place), self.origins[place])

    def span(self, start: int = 0, end: int | None = None) -> Span:
        end = len(self) if end is None else end
        if start < end:
            return self.origins[start][0], self.origins[end - 1][1]
        edge = self.origins[start][0] if start < len(self) else self.origins[-1][1]
        return edge, edge


def token_spans(chunk: Traced, ids: Sequence[int], scheme: Scheme) -> list[Span]:
    """Where each of a chunk's tokens came from. An unknown token gets what the others leave."""
    if len(ids) == 1:
        return [chunk.span()]
    data = chunk.encode()
    # The character that each byte belongs to: a new one starts unless the byte is 10xxxxxx.
    owner = list(accumulate((byte & 0xC0 != 0x80 for byte in data), initial=-1))[1:]
    spans, end = [], 0
    for index, token_id in enumerate(ids):
        if token_id == scheme.unknown_id:
            start = end
            if index + 1 == len(ids):
                end = len(data)
            elif ids[index + 1] == token_id:
                end = start + len(chunk[owner[start] : owner[start] + 1].encode())
            else:
                end = max(data.find(scheme.tokens[ids[index + 1]], start + 1), start + 1)
        else:
            start = max(data.find(scheme.tokens[token_id], end), end)
            end = start + len(scheme.tokens[token_id])
        last = len(data) - 1
        spans.append(chunk.span(owner[min(start, last)], owner[min(end - 1, last)] + 1))
    return spans
