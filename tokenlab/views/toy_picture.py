"""One step of lesson 01's toy model, from text to the next token, as one drawing."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from tokenlab.errors import TokenlabError
from tokenlab.lm import toy
from tokenlab.views.kit import PALETTE, Html
from tokenlab.views.kit.chips import visible
from tokenlab.views.kit.drawing import INK, card, shape

MOST_TOKENS = 4
WIDTH, HEIGHT = 960, 520
TOP, BOTTOM = 150, 400  # the middle lines of the way out and of the way back
BLUE, ORANGE, GREEN, RED = (PALETTE[index] for index in (0, 1, 2, 5))
FAINT = "#555"


def model_picture(text: str = "cat says") -> Html:
    """One step of lesson 01's toy model, whose tokens are cat, dog, ␣says, ␣meow and ␣woof."""
    if len(text) > 100 or not 0 < len(ids := toy.encode(text)) <= MOST_TOKENS:
        raise TokenlabError(f"There is room for 1 to {MOST_TOKENS} tokens. Try 'dog says'.")
    logits = toy.next_logits(ids)
    odds = np.exp(logits) / np.exp(logits).sum()
    winner = toy.VOCAB[logits.argmax()]
    shapes = [
        *_zones(),
        *_way_out([toy.VOCAB[i] for i in ids], ids, toy.EMBEDDINGS[ids].tolist()),
        *_way_back(toy.VOCAB, toy.final_rows(ids)[-1].tolist(), logits.tolist(), odds.tolist()),
    ]
    description = (
        f"The tokenizer turns {text!r} into the ids {ids}. The model looks up a row for each, and "
        "passes the rows through attention and feed-forward layers. The last row gives a logit "
        f"for each token, and softmax makes them probabilities. {winner!r} is picked, at "
        f"{odds.max():.0%}, and its id is fed back."
    )
    lettered = ['<g font-family="Helvetica,Arial,sans-serif">', *shapes, "</g>"]
    return card(WIDTH, HEIGHT, lettered, description)


def _zones() -> Iterator[str]:
    yield _box(6, 6, 296, HEIGHT - 12, ORANGE, 0.1, "none")
    yield _box(310, 6, WIDTH - 316, HEIGHT - 12, BLUE, 0.07, "none")
    yield _text(18, 26, "THE TOKENIZER: text and ids", FAINT, "start", bold=True)
    yield _text(322, 26, "THE MODEL: numbers only", FAINT, "start", bold=True)
    yield _text(WIDTH - 18, 26, "A toy, with weights set by hand", FAINT, "end")


def _way_out(tokens: Sequence[str], ids: Sequence[int], rows: list[list[float]]) -> Iterator[str]:
    """Left to right: text, ids, rows, layers. Each token keeps a lane of its own."""
    lanes = [TOP + round(38 * (at - (len(ids) - 1) / 2)) for at in range(len(ids))]
    for x, title in [(65, "Text"), (243, "1. Ids"), (443, "2. Rows"), (630, "3. Attention")]:
        yield _title(x, 60, title)
    yield _title(775, 60, "4. Feed-forward")
    yield from _page(TOP, tokens)
    yield from _arrow(120, 188, TOP, "encode")
    yield from _arrow(298, 376, TOP, "look up")
    yield _box(556, 74, 296, 152, "white", 0.8)
    yield _text(630, 240, "reads earlier rows", FAINT)
    yield _text(775, 240, "each row on its own", FAINT)
    yield _text(443, 240, "one for each id", FAINT)
    yield _text(704, 262, "Together, one layer. Real models stack many.", FAINT)
    for at, y in enumerate(lanes):
        yield from _token(y, tokens[at], ids[at], ORANGE)
        yield from _row(383, y, rows[at])
        yield _line(f"M503 {y}H{'852' if y == lanes[-1] else '866'}")
        yield from (_line(f"M585 {earlier}L675 {y}", BLUE, 2.5) for earlier in lanes[: at + 1])
        yield from (shape("circle", cx=x, cy=y, r=6, fill=BLUE) for x in (585, 675))
        yield _box(740, y - 12, 70, 24, "#bfe7dc", 1, GREEN)
    yield _line(f"M852 {lanes[-1]}H900V{BOTTOM - 56}") + _head(900, BOTTOM - 48, 90)
    yield _line(f"M243 {BOTTOM - 46}V{lanes[-1] + 30}", RED, 3)
    yield _head(243, lanes[-1] + 20, -90, RED)
    yield _text(232, 266, "Feed it back,", RED, "end", bold=True)
    yield _text(232, 286, "and go round again", RED, "end", bold=True)


def _way_back(
    vocab: Sequence[str], row: list[float], logits: list[float], odds: list[float]
) -> Iterator[str]:
    """Right to left: the last row, logits, probabilities, the next token."""
    best = logits.index(max(logits))
    yield _text(886, BOTTOM - 32, "The last row")
    yield from _row(826, BOTTOM, row)
    yield from _arrow(820, 752, BOTTOM, "score")
    yield _title(682, BOTTOM - 92, "5. Logits")
    yield from _arrow(614, 542, BOTTOM, "softmax")
    yield _title(456, BOTTOM - 92, "6. Probabilities")
    yield _text(682, BOTTOM + 92, "one for each vocabulary entry", FAINT)
    yield _text(456, BOTTOM + 92, "they add up to 100%", FAINT)
    yield _box(620, BOTTOM - 76, 126, 152, "white", 0.8)
    yield _box(376, BOTTOM - 76, 160, 152, "white", 0.8)
    for at, entry in enumerate(vocab):
        y, won = BOTTOM + 28 * (at - 2), at == best
        yield from (_text(x, y, visible(entry), INK, "start", won) for x in (630, 384))
        yield _text(736, y, f"{logits[at]:.1f}", INK, "end", won)
        yield _box(448, y - 9, max(1, round(44 * odds[at])), 18, RED if won else BLUE, 1, "none", 0)
        yield _text(530, y, f"{odds[at]:.0%}", INK, "end", won)
    yield from _arrow(370, 298, BOTTOM, "pick")
    yield _title(238, BOTTOM - 32, "7. Next token")
    yield from _token(BOTTOM, vocab[best], best, RED)
    yield from _arrow(188, 120, BOTTOM, "decode")
    yield from _page(BOTTOM, [vocab[best]])


def _page(y: int, tokens: Sequence[str]) -> Iterator[str]:
    lines = ["".join(tokens[at : at + 2]) for at in range(0, len(tokens), 2)]
    yield _box(15, y - 28, 100, 56, "white", 1)
    for at, line in enumerate(lines):
        yield _text(65, y + 20 * at - 10 * (len(lines) - 1), line)


def _token(y: int, entry: str, token_id: int, colour: str) -> Iterator[str]:
    yield _box(194, y - 15, 98, 30, colour, 0.25, colour)
    yield _text(201, y, visible(entry), INK, "start")
    yield _text(285, y, str(token_id), INK, "end", bold=True, size=18)


def _row(x: int, y: int, values: Iterable[float]) -> Iterator[str]:
    for at, value in enumerate(values):
        yield _box(x + 40 * at, y - 15, 40, 30, BLUE, min(0.45, round(0.3 * value, 2)), BLUE, 0)
        yield _text(x + 40 * at + 20, y, f"{round(value, 2):g}")


def _arrow(start: int, end: int, y: int, label: str) -> Iterator[str]:
    points_left = end < start
    yield _line(f"M{start} {y}H{end + 8 if points_left else end - 8}")
    yield _head(end, y, 180 if points_left else 0)
    yield _text((start + end) // 2, y - 16, label)


def _head(x: int, y: int, angle: int, colour: str = FAINT) -> str:
    place = f"translate({x} {y}) rotate({angle})"
    return shape("path", d="M0 0L-12 -6V6Z", fill=colour, transform=place)


def _line(path: str, colour: str = FAINT, width: float = 1.5) -> str:
    return shape("path", d=path, fill="none", stroke=colour, stroke_width=width)


def _box(
    x: int, y: int, w: int, h: int, fill: str, opacity: float, edge: str = "#999", corner: int = 6
) -> str:
    return shape(
        "rect", x=x, y=y, width=w, height=h, rx=corner, fill=fill, fill_opacity=opacity, stroke=edge
    )


def _title(x: int, y: int, text: str) -> str:
    return _text(x, y, text, bold=True, size=17)


def _text(
    x: int,
    y: int,
    text: str,
    ink: str = INK,
    anchor: str = "middle",
    bold: bool = False,
    size: int = 16,
) -> str:
    look = {"font_size": size, "fill": ink, "font_weight": 700 if bold else 400}
    return shape("text", text, x=x, y=y, dy=".35em", text_anchor=anchor, **look)
