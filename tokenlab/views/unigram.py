"""Unigram's lattice, drawn: an arc for each piece that fits, so that every path is a split."""

import math
from collections.abc import Iterator, Mapping

from tokenlab.errors import TokenlabError
from tokenlab.schemes import unigram_textbook as textbook
from tokenlab.schemes.unigram_textbook import Edge
from tokenlab.views.kit import PALETTE, Html, stack, tag
from tokenlab.views.kit.chips import chip, visible
from tokenlab.views.kit.drawing import INK, card, shape, text_width

MOST_CHARACTERS = 20  # a longer lattice shrinks until its labels cannot be read
COLUMN, STOREY, MARGIN = 70, 28, 40  # pixels


def lattice(
    word: str, scores: Mapping[str, float], upto: int | None = None, shares: bool = False
) -> Html:
    """The pieces that fit in the word, with their scores, and the best path in heavy arcs.

    `upto` stops Viterbi at that place, and shows the best score at each place so far. With
    `shares`, each arc shows how much of the word's probability goes through it.
    """
    if not word:
        raise TokenlabError("There is nothing to draw. Type a word.")
    if len(word) > MOST_CHARACTERS:
        raise TokenlabError(
            f"There is only room to draw {MOST_CHARACTERS} characters, and this word has "
            f"{len(word):,}. Type a shorter one."
        )
    unknown = min(scores.values(), default=0.0) - textbook.UNKNOWN_PENALTY
    edges = textbook.lattice(word, scores, len(word), unknown)
    reached = len(word) if upto is None else max(0, min(upto, len(word)))
    paths = [textbook.viterbi([e for e in edges if e.end <= end]) for end in range(reached + 1)]
    totals = [_signed(sum(edge.score for edge in path)) for path in paths]
    share, storeys = _shares(edges), _storeys(edges)
    ground = 22 + STOREY * max(storeys.values(), default=0) + 12

    arcs: list[str] = []
    labels: list[str] = []
    for edge in sorted(edges, key=paths[-1].__contains__):  # the best path is drawn on top
        best = edge in paths[-1]
        # Single characters hang below the word, and longer pieces stand above it.
        y = ground - 8 - STOREY * storeys[edge] if edge in storeys else ground + 40
        if shares:
            weight, number = round(1 + 5 * share[edge], 1), f"{share[edge]:.0%}"
        else:
            weight = 5 if best else 1.3
            number = _signed(edge.score)
        faint = edge.end > reached
        arcs.append(_arc(edge, ground, y, weight, best, faint, dashed=edge.piece not in scores))
        labels += _label(edge, y, number, best, faint)
    row = _row(word, ground, totals if upto is not None else [])

    split = " + ".join(visible(edge.piece) for edge in paths[-1])
    goal = "Best path" if reached == len(word) else f"Best path to place {reached}"
    size = _x(len(word)) + MARGIN, ground + (90 if upto is not None else 62)
    chips = (chip(edge.piece) for edge in paths[-1])
    lacking = any(character not in scores for character in word)
    drawn = card(*size, [*arcs, *labels, *row], f"A lattice of {len(edges)} arcs. {goal}: {split}")
    return stack(
        drawn,
        tag("div", f"{goal}: ", *chips, f" score {totals[-1]}"),
        tag("small", "A dashed arc is a character that is not a piece.") if lacking else "",
    )


def _shares(edges: list[Edge]) -> dict[Edge, float]:
    before, after = textbook.forward(edges), textbook.backward(edges)
    return {e: math.exp(before[e.start] + e.score + after[e.end] - after[0]) for e in edges}


def _storeys(edges: list[Edge]) -> dict[Edge, int]:
    """A height for each longer piece, above every shorter one that it overlaps."""
    storeys: dict[Edge, int] = {}
    for edge in sorted((e for e in edges if len(e.piece) > 1), key=lambda e: len(e.piece)):
        taken = {s for e, s in storeys.items() if e.start < edge.end and edge.start < e.end}
        inside = [s for e, s in storeys.items() if edge.start <= e.start and e.end <= edge.end]
        storeys[edge] = max(inside, default=0) + 1
        while storeys[edge] in taken:
            storeys[edge] += 1
    return storeys


def _arc(
    edge: Edge, ground: int, y: int, weight: float, best: bool, faint: bool, dashed: bool
) -> str:
    left, right = _x(edge.start), _x(edge.end)
    bend = COLUMN // 2
    grey = "#ddd" if faint else "#888"
    return shape(
        "path",
        d=f"M{left} {ground}Q{left} {y} {left + bend} {y}"
        f"H{right - bend}Q{right} {y} {right} {ground}",
        fill="none",
        stroke=PALETTE[0] if best else grey,
        stroke_width=weight,
        stroke_dasharray="5 4" if dashed else "none",
    )


def _label(edge: Edge, y: int, number: str, best: bool, faint: bool) -> Iterator[str]:
    """The piece and its number. They are set apart, or right-to-left text would mix them up."""
    piece = visible(edge.piece) if len(edge.piece) > 1 else ""
    number_width = text_width(number, 13) + 8
    size = _size_to_fit(piece, COLUMN * len(edge.piece) - number_width - 16, 15)
    width = number_width + (text_width(piece, size) + 6 if piece else 0)
    left = (_x(edge.start) + _x(edge.end) - width) // 2
    grey = "#ddd" if faint else "#aaa"
    fill, border = ("#dcecf7", PALETTE[0]) if best else ("white", grey)
    yield shape("rect", x=left, y=y - 11, width=width, height=22, rx=5, fill=fill, stroke=border)
    style = {"y": y + 5, "fill": "#aaa" if faint else INK, "font_weight": 700 if best else 400}
    if piece:
        yield shape(
            "text", piece, x=left + (width - number_width) // 2 + 2, font_size=size, **style
        )
    yield shape("text", number, x=left + width - number_width // 2, font_size=13, **style)


def _row(word: str, ground: int, totals: list[str]) -> Iterator[str]:
    """The characters, the numbered places between them, and the best score at each place."""
    for place, character in enumerate(map(visible, word)):
        size = _size_to_fit(character, COLUMN - 24, 22)
        yield shape("text", character, x=_x(place) + COLUMN // 2, y=ground + 7, font_size=size)
    for place in range(len(word) + 1):
        yield shape("circle", cx=_x(place), cy=ground, r=11, fill="white", stroke=INK)
        yield shape("text", str(place), x=_x(place), y=ground + 4, font_size=12)
    for place, total in enumerate(totals):
        yield shape("text", total, x=_x(place), y=ground + 78, font_size=15, font_weight=700)


def _size_to_fit(text: str, room: int, largest: int) -> int:
    return min(largest, largest * room // max(text_width(text, largest), 1))


def _x(place: int) -> int:
    return MARGIN + COLUMN * place


def _signed(score: float) -> str:
    return f"{score:.1f}".replace("-", "−")
