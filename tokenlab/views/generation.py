"""A model at work: next-token probabilities, and what each call read."""

from collections.abc import Iterable, Sequence

import numpy as np

from tokenlab.errors import TokenlabError, at_least
from tokenlab.pipeline.tokenizer import Tokenizer
from tokenlab.views.kit import GREY, Html, stack, tag
from tokenlab.views.kit.chips import id_chip
from tokenlab.views.kit.tables import bar, table


def odds_bars(tok: Tokenizer, odds: np.ndarray, title: str = "Next token", top: int = 5) -> Html:
    """The likeliest tokens, and all the others as one. A full bar is always 100%."""
    odds = _checked(odds)
    best = _likeliest(odds, top)
    rows: list[tuple[object, ...]] = [
        (id_chip(tok, i), _percent(odds[i]), bar(odds[i], track=True)) for i in best
    ]
    if others := int(np.count_nonzero(odds)) - len(best):
        rest = np.delete(odds, best).sum()
        label = "1 other" if others == 1 else f"{others:,} others"
        rows.append((label, _percent(rest), bar(rest, 6, track=True)))
    return _labelled(tok, table(rows, [title, "Probability", ""]))


def choices(tok: Tokenizer, ids: Sequence[int], odds: Iterable[np.ndarray], top: int = 3) -> Html:
    """A column for each step: the token that was picked, over its likeliest rivals."""
    steps = [_checked(row) for row in odds]
    if len(steps) != len(ids):
        raise TokenlabError(
            f"There are {len(ids)} ids and {len(steps)} lists of probabilities. Give one each."
        )
    columns = []
    for number, (picked, row) in enumerate(zip(ids, steps), start=1):
        rivals = [i for i in _likeliest(row, top) if i != picked][: top - 1]
        parts = [
            tag("div", tag("small", f"Step {number}")),
            tag("div", tag("b", id_chip(tok, picked, _percent(row[picked]))), style=_PICKED),
            *(tag("div", id_chip(tok, i, _percent(row[i]), colour=6)) for i in rivals),
        ]
        columns.append(tag("div", *parts, style=_COLUMN))
    return _labelled(tok, tag("div", *columns))


def reading_picture(tok: Tokenizer, ids: Sequence[int], calls: Iterable[tuple[int, int]]) -> Html:
    """A row for each call of the model, which reads `ids[start:end]` and picks `ids[end]`."""
    rows, total = [], 0
    for start, end in calls:
        if not 0 <= start < end < len(ids):
            raise TokenlabError(
                f"No call can read {start} to {end} of {len(ids)} ids and pick one."
            )
        kept = (tag("i", id_chip(tok, i, colour=6), style="opacity:.45") for i in ids[:start])
        read = (id_chip(tok, i) for i in ids[start:end])
        picked = id_chip(tok, ids[end], colour=1)
        rows.append((end - start, tag("div", *kept, *read, " → ", picked)))
        total += end - start
    return _labelled(tok, table(rows, ["Tokens read", f"{total:,} in all"]))


_COLUMN = "display:inline-block;vertical-align:top;text-align:center;margin:0 0 10px"
_PICKED = f"border-bottom:2px solid {GREY};padding:0 4px 3px;margin-bottom:3px"


def _checked(odds: np.ndarray) -> np.ndarray:
    odds = np.asarray(odds, dtype=float)
    if odds.ndim != 1 or not (odds >= 0).all() or not np.isclose(odds.sum(), 1, atol=1e-3):
        raise TokenlabError("Give one position's probabilities, from lm.next_token_odds(logits).")
    return odds


def _likeliest(odds: np.ndarray, top: int) -> list[int]:
    top = at_least(0, top, "top")
    return [int(i) for i in np.argsort(-odds, kind="stable")[:top] if odds[i] > 0]


def _percent(chance: float) -> str:
    """Whole numbers, which every CPU agrees on. Unlikely is never shown as impossible."""
    if 0 < chance < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= chance < 1 else f"{chance:.0%}"


def _labelled(tok: Tokenizer, view: Html) -> Html:
    return stack(view, tag("small", f"From the {tok.name}.")) if tok.stand_in else view
