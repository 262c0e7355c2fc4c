"""One text as tokens: its bits, its stages, and attention's grid for it."""

from collections.abc import Iterable, Iterator, Sequence

import regex

from tokenlab.errors import checked_text
from tokenlab.pipeline.steps import Step
from tokenlab.pipeline.tokenizer import Tokenizer, check_tokenizer
from tokenlab.views.kit import GREY, PALETTE, Html, beside, note, stack, tag, tint
from tokenlab.views.kit.chips import LONGEST_CHIP, chip, framed, shortened, tokens, visible
from tokenlab.views.kit.drawing import card, shape, text_width
from tokenlab.views.kit.tables import table

MOST_ROWS = 24

_BITS = "color:inherit;font-size:1.07em;padding:2px;white-space:nowrap;background:"


def utf8_bits(text: str) -> Html:
    """A row for each character: its code point's bits, and the bytes that hold them."""
    size = len(checked_text(text).encode())
    if not text:
        return note("There is nothing to encode. Type a character.")
    shown = f" The first {MOST_ROWS} are shown." if len(text) > MOST_ROWS else ""
    header = ["Character", "Code point", "In binary", "UTF-8 bytes", "In hex"]
    counts = f" Characters: {len(text):,}. Bytes: {size:,}.{shown}"
    legend = tag("div", _marker("marker bits"), " ", _payload("payload bits", 0), counts)
    return stack(table(map(_bits_row, text[:MOST_ROWS]), header), legend)


def _bits_row(character: str) -> list[object]:
    data = character.encode()
    payloads, encoded = [], []
    for place, byte in enumerate(data):
        # Every marker is some ones and then a zero, so the first zero is where it ends.
        ones, zero, rest = f"{byte:08b}".partition("0")
        payload = _payload(rest, place)
        payloads.append(payload)
        style = "white-space:nowrap;margin-right:6px"
        encoded += [tag("span", _marker(ones + zero), payload, style=style), " "]
    return [
        chip(character, colour=6),
        f"U+{ord(character):04X}",
        tag("span", *payloads, style="white-space:nowrap"),
        tag("span", *encoded),
        tag("code", data.hex(" ").upper(), style=f"{_BITS}none"),
    ]


def _marker(bits: str) -> Html:
    return tag("code", tag("u", bits), style=f"{_BITS}none")


def _payload(bits: str, place: int) -> Html:
    return tag("code", tag("b", bits), style=_BITS + tint(place))


LONGEST = 2000  # characters; more would only fill the screen


def stages(tok: Tokenizer, text: str, allow_special: bool = False) -> Html:
    """A row for each stage, with the steps that it runs, and at last the ids decoded again."""
    check_tokenizer(tok)
    shown = checked_text(text)[:LONGEST]
    found = tok.stages(shown, allow_special)
    back = tok.decode(found.ids)
    added = f"{len(tok.added):,} to look for" if tok.added else "it has none"
    pieces = tokens(tok.tokenize(shown, allow_special), pieces=True)
    rows = [
        (_stage("1. Added tokens", added), _in_full(found.segments)),
        _stage_row("2. Normalizer", tok.normalizers, found.segments, found.normalized),
        _stage_row("3. Pre-tokenizer", tok.pre_tokenizers, found.normalized, found.chunks),
        (_stage("4. Algorithm", f"{tok.scheme.name}: pieces and ids"), pieces),
        (
            _stage("Decoded", "the same text" if back == shown else "a different text"),
            tag("code", back, style=_AS_TYPED),
        ),
    ]
    cut = note(f"Only the first {LONGEST:,} characters are shown.") if shown != text else ""
    return stack(cut, table(rows, ["Stage", tok.name]))


_WRAPPING = "display:block;text-align:start;white-space:normal;overflow-wrap:anywhere"
_AS_TYPED = "white-space:pre-wrap;font-size:1.07em;background:none;color:inherit"


def _stage(stage: str, detail: str) -> Html:
    return tag("div", tag("b", stage), tag("div", tag("small", detail)), style="width:16em")


def _stage_row(stage: str, steps: Iterable[Step], before: list[str], after: list[str]) -> tuple:
    names = "; ".join(step.name for step in steps) or "it has none"
    return _stage(stage, names), tag("i", "no change") if before == after else _in_full(after)


def _in_full(parts: list[str]) -> Html:
    """A part can be a whole paragraph. Unlike a token's chip, its chip wraps and hides nothing."""
    if all(len(visible(part)) <= LONGEST_CHIP for part in parts):
        return tokens(parts)
    chips = []
    for place, part in enumerate(parts):
        bits = regex.findall(r"(?s).{1,100}\p{M}{0,20}", part)  # `visible` shortens a long text
        text = tag("span", *map(visible, bits), style=_WRAPPING)
        chips.append(framed(text, "", f"1px solid {GREY}", tint(place % 5)))
    return tag("div", *chips)


CELL, FONT, PAD = 13, 12, 6  # pixels
MOST_CELLS = 36  # along one side; past this, all the grids shrink and lose their labels
LONGEST_LABEL = 12


def attention_grids(text: str, tokenizers: Sequence[Tokenizer]) -> Html:
    """A row and a column for each token. A filled cell is a token looking at itself or back."""
    encoded = [tokenizer.encode(text) for tokenizer in tokenizers]
    longest = max(map(len, encoded), default=0)
    if not longest:
        return note("There are no tokens to draw. Type a sentence.")
    grids = []
    for tokenizer, ids in zip(tokenizers, encoded):
        n = len(ids)
        size = f"{n:,} × {n:,} = {n * n:,}"
        description = f"Attention's grid for {tokenizer.name}: {size} cells"
        if longest <= MOST_CELLS:
            labels = [shortened(tokenizer.token(token_id).bytes, LONGEST_LABEL) for token_id in ids]
            margin = 2 * PAD + max((text_width(label, FONT) for label in labels), default=0)
            side = margin + n * CELL + PAD
            shapes = _cells(labels, margin)
        else:
            inner = max(1, round(MOST_CELLS * CELL * n / longest))
            side = inner + 2 * PAD
            shapes = _outline(inner)
        heading = tag("div", tag("b", tokenizer.name), tag("div", size))
        grids.append(stack(heading, card(side, side, shapes, description)))
    return beside(*grids)


def _cells(labels: list[str], margin: int) -> Iterator[str]:
    side = len(labels) * CELL
    yield shape("rect", x=margin, y=margin, width=side, height=side, fill="#e6e6e6")
    for row, label in enumerate(labels):
        top, near = margin + row * CELL, margin - 4
        yield shape("rect", x=margin, y=top, width=(row + 1) * CELL, height=CELL, fill=PALETTE[0])
        yield shape("text", label, x=near, y=top + 10, font_size=FONT, text_anchor="end")
        if len(label) == 1:
            yield shape("text", label, x=top + CELL // 2, y=near, font_size=FONT)
        else:
            turned = f"translate({top + 10} {near}) rotate(-90)"
            yield shape("text", label, transform=turned, font_size=FONT, text_anchor="start")
    lines = range(margin, margin + side + 1, CELL)
    rules = "".join(f"M{margin} {at}h{side}M{at} {margin}v{side}" for at in lines)
    yield shape("path", d=rules, stroke="white")


def _outline(side: int) -> Iterator[str]:
    yield shape("rect", x=PAD, y=PAD, width=side, height=side, fill="#e6e6e6")
    yield shape("path", d=f"M{PAD} {PAD}v{side}h{side}z", fill=PALETTE[0])
