"""Batches, drawn: their tables, how full their sequences are, their masks and their losses."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from tokenlab.errors import TokenlabError
from tokenlab.lm import IGNORE, Batch, Sample
from tokenlab.lm.auditing import Findings
from tokenlab.pipeline.tokenizer import Tokenizer
from tokenlab.views.kit import PALETTE, Html, note, stack, tag, tint
from tokenlab.views.kit.chips import MOST_CHIPS, framed, id_chip, visible
from tokenlab.views.kit.drawing import card, shape, text_width

MOST_ROWS, MOST_COLUMNS = 12, 48  # of a batch's table, and along a side of a mask
MOST_STRIPS = 240
CELL, FONT, PAD = 18, 12, 8  # pixels
DARKEST_LOSS = 10
AROUND_A_FAULT = 40  # tokens drawn on each side of it

_TABLES = {"ids": "id", "attention_mask": "mask", "position_ids": "position", "labels": "label"}
_HATCH = (
    '<pattern id="padding" width="6" height="6" patternUnits="userSpaceOnUse">'
    '<path d="M0 6L6 0" stroke="#999"/></pattern>'
)


def batch_table(tok: Tokenizer, batch: Batch, show: Sequence[str] = ("attention_mask",)) -> Html:
    """Each sequence's tokens, one colour to a sample, above the tables that `show` names."""
    if unknown := [name for name in show if name not in _TABLES]:
        raise TokenlabError(f"A batch has no table {unknown[0]!r}. Pick from {', '.join(_TABLES)}.")
    lines = []
    for row in range(min(len(batch.ids), MOST_ROWS)):
        part = row, slice(MOST_COLUMNS)
        places = zip(batch.ids[part], batch.sample_index[part])
        chips = [_place(tok, *place) for place in places]
        lines.append(_line(tag("b", f"sequence {row}"), chips))
        lines += [_line(_TABLES[name], getattr(batch, name)[part].tolist()) for name in show]
    rows, columns = batch.ids.shape
    caption = f"{rows:,} × {columns:,} positions, {batch.waste:.0%} padding"
    if batch.dropped:
        caption += f", {sum(batch.dropped.values()):,} tokens cut off"
    if rows > MOST_ROWS or columns > MOST_COLUMNS:
        caption += f". Drawn: the first {min(rows, MOST_ROWS)} × {min(columns, MOST_COLUMNS)}"
    style = (
        "border-collapse:collapse;font-size:0.93em;white-space:nowrap;margin:0;table-layout:auto"
    )
    grid = tag("div", tag("table", *lines, style=style), style="overflow-x:auto")
    return stack(grid, tag("small", f"{caption}. Tokens of {tok.name}."))


def _line(title: object, values: Sequence[object]) -> Html:
    cells = (tag("td", value, style="text-align:center;padding:0 2px") for value in values)
    heading = tag("td", title, style="text-align:right;padding:0 8px")
    return tag("tr", heading, *cells, style="background:none")


def _place(tok: Tokenizer, token_id: int, sample: int) -> Html:
    if sample < 0:
        return tag("i", "pad", style="padding:3px 6px;border:1px dotted;opacity:.7")
    return id_chip(tok, token_id, colour=sample % 5)


def packing_picture(batch: Batch, title: str = "", width: int = 380, height: int = 14) -> Html:
    """A strip for each sequence and a box for each sample, with its length. Padding is striped."""
    rows, columns = batch.ids.shape
    drawn, scale = min(rows, MOST_STRIPS), width / columns
    shapes = [_HATCH]
    for row in range(drawn):
        shapes += _strip(batch.sample_index[row].tolist(), PAD + row * height, scale, height)
    sequences = "1 sequence" if rows == 1 else f"{rows:,} sequences"
    summary = f"{sequences} of {columns:,}, {batch.waste:.0%} padding"
    if drawn < rows:
        summary += f" (the first {drawn} are drawn)"
    drawing = card(width + 2 * PAD, drawn * height + 2 * PAD, shapes, summary)
    return stack(tag("div", tag("b", title), tag("div", summary)), drawing)


def _strip(samples: list[int], top: int, scale: float, height: int) -> Iterator[str]:
    start = 0
    for sample, places in groupby(samples):
        length = len(list(places))
        left, width = round(PAD + start * scale, 1), round(length * scale, 1)
        fill = "url(#padding)" if sample < 0 else f"{PALETTE[sample % 5]}80"
        yield shape("rect", x=left, y=top, width=width, height=height, fill=fill, stroke="white")
        if sample >= 0 and height >= 12 and width > text_width(str(length), 10):
            middle = {"x": round(left + width / 2), "y": top + height // 2 + 4}
            yield shape("text", str(length), font_size=10, **middle)
        start += length


def mask_picture(tok: Tokenizer, batch: Batch, mask: np.ndarray) -> Html:
    """Who sees whom in the batch's first sequence. A look into another sample is crossed."""
    ids, samples = batch.ids[0], batch.sample_index[0]
    if np.shape(mask) != (len(ids), len(ids)):
        raise TokenlabError(f"The mask must be {len(ids)} × {len(ids)}, not {np.shape(mask)}.")
    if len(ids) > MOST_COLUMNS:
        raise TokenlabError(f"A mask of {len(ids):,} tokens is too large. Use {MOST_COLUMNS}.")
    labels = [visible(tok.token(i).bytes)[:14] if n >= 0 else "pad" for i, n in zip(ids, samples)]
    margin = 2 * PAD + max(text_width(label, FONT) for label in labels)
    shapes, leaks = [], 0
    for reader, label in enumerate(labels):
        top = margin + reader * CELL
        turned = f"translate({top + 13} {margin - 4}) rotate(-90)"
        shapes += [
            shape("text", label, x=margin - 4, y=top + 13, font_size=FONT, text_anchor="end"),
            shape("text", label, transform=turned, font_size=FONT, text_anchor="start"),
        ]
        for read, seen in enumerate(mask[reader]):
            left = margin + read * CELL
            leak = seen and samples[reader] not in (samples[read], -1)
            fill = PALETTE[0] if seen else "#e6e6e6"
            if leak:
                fill = PALETTE[5]
            shapes.append(shape("rect", x=left, y=top, width=CELL - 1, height=CELL - 1, fill=fill))
            if leak:
                shapes.append(shape("path", d=f"M{left + 4} {top + 4}l9 9m0-9l-9 9", stroke="#fff"))
                leaks += 1
    side = margin + len(ids) * CELL + PAD
    summary = f"Leaks between samples (×): {leaks}"
    return stack(card(side, side, shapes, f"An attention mask. {summary}"), summary)


def loss_tokens(
    tok: Tokenizer, sample: Sample, losses: Sequence[float] | None = None, mark: int | None = None
) -> Html:
    """Labelled tokens are boxed, the deeper in colour the higher their loss. The rest are bare.

    A label that is not its own token is written under it. An arrow points at the place `mark`.
    """
    if losses is not None and len(losses) != len(sample):
        raise TokenlabError(f"Give one loss for each of {len(sample)} tokens, not {len(losses)}.")
    boxes, scored = [], 0
    for place, (token_id, label) in enumerate(zip(sample.ids, sample.labels)):
        loss = None if losses is None else losses[place]
        counts = label != IGNORE and not (loss is not None and np.isnan(loss))
        scored += counts
        if place == mark:
            boxes.append(tag("b", "►", title="Look here", style="margin:0 2px"))
        if place < MOST_CHIPS:
            under = "" if label in (token_id, IGNORE) else _label_text(tok, label)
            boxes.append(_box(visible(tok.token(token_id).bytes), counts, loss, under))
    more = f" … and {len(sample) - MOST_CHIPS:,} more" if len(sample) > MOST_CHIPS else ""
    caption = f"Boxed and bold: the {scored:,} of {len(sample):,} tokens that count in the loss."
    row = tag("div", *boxes, more, style="line-height:1.35")
    return stack(row, tag("small", f"{caption} Tokens of {tok.name}."))


def findings(found: Findings) -> Html:
    """Each finding of an audit above its first row. With none, the batch's first row."""
    if not found:
        row = found.first_row
        last = max((at for at, label in enumerate(row.labels) if label != IGNORE), default=0)
        return stack(tag("b", "✓ No findings. This is row 0:"), _near(found.tok, row, last))
    parts = []
    for finding in found:
        rows = ", ".join(map(str, finding.rows[:MOST_ROWS]))
        rows += " …" if len(finding.rows) > MOST_ROWS else ""
        heading = tag("div", tag("b", "✗ ", tag("code", finding.kind)), f" Rows: {rows}")
        parts.append(note(heading, tag("div", finding.evidence), tag("div", finding.fix)))
        parts.append(_near(found.tok, finding.example, finding.place, is_marked=True))
    return stack(*parts)


def _near(tok: Tokenizer, row: Sample, place: int, is_marked: bool = False) -> Html:
    start = max(min(place - AROUND_A_FAULT, len(row) - 2 * AROUND_A_FAULT), 0)
    part = row.cut(start, start + 2 * AROUND_A_FAULT)
    picture = loss_tokens(tok, part, mark=place - start if is_marked else None)
    if len(part) == len(row):
        return picture
    where = f"Positions {start:,} to {start + len(part) - 1:,} of {len(row):,}:"
    return stack(tag("small", where), picture)


def _label_text(tok: Tokenizer, label: int) -> str:
    try:
        return visible(tok.token(label).bytes)
    except TokenlabError:  # such as -1, written for -100
        return str(label)


def _box(text: str, counts: bool, loss: float | None, under: str) -> Html:
    if not counts:
        return tag("span", framed(text, "", "1px solid transparent", "none"), style="opacity:.7")
    depth = 0.3 if loss is None else round(0.7 * min(loss / DARKEST_LOSS, 1), 1)
    number = under if loss is None else f"{abs(loss):.1f}"
    return framed(tag("b", text), number, "1px solid", tint(5, depth))
