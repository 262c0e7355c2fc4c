"""Measures: tokenizers compared over texts, and the calculator for a vocabulary's cost."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ipywidgets
import numpy as np

from tokenlab.errors import TokenlabError
from tokenlab.measure.comparison import Measures, compare, percent
from tokenlab.measure.sizes import MODELS, Model, vocabulary_cost
from tokenlab.pipeline.tokenizer import Tokenizer
from tokenlab.views.kit import Html, note, stack, tag
from tokenlab.views.kit.chips import tokens
from tokenlab.views.kit.panels import Panel, live
from tokenlab.views.kit.plots import plot_label, set_title
from tokenlab.views.kit.saving import add_save_button, save_plot
from tokenlab.views.kit.tables import bar, table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PREVIEW = 40  # tokens drawn for each tokenizer
QUOTED = 80  # characters of the text in a saved plot's title
HATCHES = ("", "//", "..", "xx")  # so that no reader relies on colour alone
LARGEST = 10**9  # number in the calculator


def comparison(rows: Sequence[Measures]) -> Html:
    """What `measure.compare` returned, as a table."""
    if not rows:
        return note("There are no rows to show.")
    columns: dict[str, list] = {
        "Text": [
            "" if place and row.text == rows[place - 1].text else tag("b", row.text)
            for place, row in enumerate(rows)
        ],
        "Tokenizer": [row.tokenizer for row in rows],
        "Tokens": [row.tokens for row in rows],
        "Bytes per token": [row.bytes_per_token for row in rows],
        "Tokens per word": [row.tokens_per_word for row in rows],
        "Tokens per character": [row.tokens_per_char for row in rows],
        "% of words split": [
            None if row.words_split is None else round(100 * row.words_split) for row in rows
        ],
        "Premium": [row.premium for row in rows],
        "Unknown tokens": [row.unknown_tokens for row in rows],
        "End inside a character": [row.ends_inside_char for row in rows],
        "Verdict": [_verdict(row) for row in rows],
    }
    if all(row.premium is None for row in rows):
        del columns["Premium"]
    if len({row.text for row in rows}) == 1:
        del columns["Text"]
    remarks = []
    if any(row.tokens_per_word is None for row in rows):
        remarks.append("There are no numbers per word where spaces do not mark words.")
    if any(row.loses_text for row in rows):
        remarks.append(
            "A tokenizer that loses text gets no premium, and cannot be best."
            if "Premium" in columns
            else "A tokenizer that loses text cannot be best."
        )
    body = table(zip(*columns.values()), list(columns))
    return stack(body, tag("small", " ".join(remarks))) if remarks else body


def _verdict(row: Measures) -> Html:
    style = "white-space:nowrap"
    if row.loses_text:
        return tag("b", f"⚠ loses text ({percent(row.share_lost)})", style=style)
    remarks = {"★ best": row.best, "alters text": not row.exact}
    return tag("span", ", ".join(text for text, holds in remarks.items() if holds), style=style)


def premium_map(rows: Sequence[Measures], title: str) -> "Figure":
    """A heat map of premiums. Texts are sorted by their premium under the first tokenizer."""
    import matplotlib.pyplot as plt
    from matplotlib.colors import LogNorm

    premiums = {(row.tokenizer, row.text): row.premium for row in rows if row.premium}
    if not premiums:
        raise TokenlabError('These rows have no premiums. Give compare a baseline="English".')
    lost = {(row.tokenizer, row.text) for row in rows if row.loses_text}
    names = list(dict.fromkeys(row.tokenizer for row in rows))
    texts = sorted(
        dict.fromkeys(row.text for row in rows),
        key=lambda text: [premiums.get((name, text), np.inf) for name in names],
    )
    grid = np.array([[premiums.get((name, text), np.nan) for text in texts] for name in names])

    size = max(8, 2.8 + 0.42 * len(texts)), 2.0 + 0.42 * len(names)
    figure, axes = plt.subplots(figsize=size, dpi=80, layout="constrained")
    # On a scale of ratios, twice the price is the same step of colour everywhere.
    scale = LogNorm(min(1, *premiums.values()), max(4, *premiums.values()))
    image = axes.imshow(grid, norm=scale, cmap="cividis_r", aspect="auto")
    for (y, x), value in np.ndenumerate(grid):
        gap = "lost" if (names[y], texts[x]) in lost else "–"
        decimals = 1 if value < 9.95 else 0
        label = gap if np.isnan(value) else f"{value:.{decimals}f}"
        ink = "white" if not np.isnan(value) and scale(value) > 0.45 else "black"
        axes.text(x, y, label, ha="center", va="center", color=ink, fontsize=11)
    labels = [plot_label(str(text)) for text in texts]
    axes.set_xticks(range(len(texts)), labels, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(names)), [plot_label(name) for name in names])
    axes.set_ylabel("Tokenizer")
    ticks = [2**power for power in range(-4, 12) if 0 <= scale(2**power) <= 1]
    scale_bar = figure.colorbar(image, pad=0.01, ticks=ticks, format="{x:g}×", label="Premium")
    scale_bar.minorticks_off()
    set_title(axes, title)
    return figure


def compare_live(tokenizers: Sequence[Tokenizer], text: str = "", english: str = "") -> Panel:
    """Paste any text, and compare the tokenizers on it. Its English version gives the premium."""

    def measured(text: str, english: str, **ticks: bool) -> tuple[list[Tokenizer], list[Measures]]:
        chosen = [tok for tok, ticked in zip(tokenizers, ticks.values()) if ticked]
        if not text or not chosen:
            raise TokenlabError("Paste a text into the Text box, and tick at least one tokenizer.")
        if english.strip():
            return chosen, compare(chosen, {"Text": text, "English": english}, "English")
        return chosen, compare(chosen, {"Text": text})

    def draw(text: str, **values: Any) -> Html:
        chosen, rows = measured(text, **values)
        starts = [(row.tokenizer, _start(tok, text)) for tok, row in zip(chosen, rows)]
        return stack(comparison(rows[: len(chosen)]), table(starts))

    def write(folder: Path, text: str, **values: Any) -> None:
        _, rows = measured(text, **values)
        figure = token_bars(rows, _title_for(text))
        save_plot(folder / "comparison", figure, [Measures._fields, *rows])

    ticks = {
        f"tick_{place}": ipywidgets.Checkbox(
            True, description=tok.name, indent=False, layout={"width": "auto"}
        )
        for place, tok in enumerate(tokenizers)
    }
    box = ipywidgets.Textarea(text, rows=3, placeholder="Paste here", layout={"width": "98%"})
    translation = ipywidgets.Textarea(
        english, description="In English", placeholder="Optional", layout={"width": "98%"}
    )
    panel = live(draw, text=box, english=translation, **ticks)
    add_save_button(panel, "comparison", write)
    return panel


def token_bars(rows: Sequence[Measures], title: str) -> "Figure":
    """What `measure.compare` returned, as a bar for each tokenizer and text."""
    import matplotlib.pyplot as plt

    names = list(dict.fromkeys(row.tokenizer for row in rows))
    groups = [rows[start : start + len(names)] for start in range(0, len(rows), len(names))]
    figure, axes = plt.subplots(figsize=(8, 1.6 + 0.35 * len(rows)), layout="constrained")
    height = 0.8 / len(groups)
    for place, group in enumerate(groups):
        middles = np.arange(len(names)) + (place + 0.5) * height - 0.4
        counts, name = [row.tokens for row in group], plot_label(group[0].text)
        hatch = HATCHES[place % len(HATCHES)]
        drawn = axes.barh(middles, counts, height, label=name, hatch=hatch)
        labels = [f"{r.tokens:,} (loses text)" if r.loses_text else f"{r.tokens:,}" for r in group]
        axes.bar_label(drawn, labels, padding=3)
    axes.set_yticks(range(len(names)), [plot_label(name) for name in names])
    axes.set(xlabel="Tokens", ylabel="Tokenizer")
    axes.invert_yaxis()
    axes.margins(x=0.3)
    axes.locator_params(axis="x", integer=True)
    if len(groups) > 1:
        figure.legend(loc="outside lower center", ncols=2)
    set_title(axes, title)
    return figure


def _title_for(text: str) -> str:
    line = " ".join(text.split())
    start = line if len(line) <= QUOTED else line[:QUOTED] + "…"
    can_be_drawn = plot_label(start, gloss="")
    return f"Tokens for “{start}”" if can_be_drawn else "Tokens for the same text"


def _start(tok: Tokenizer, text: str) -> Html:
    found = tok.tokenize(text[: 100 * PREVIEW])
    more = tag("small", f"The first {PREVIEW} tokens.") if len(found) > PREVIEW else ""
    return tag("div", tokens(list(found[:PREVIEW]), ids=False), more)


def vocabulary_calculator(preset: str = "Qwen3-0.6B") -> Panel:
    """What V × d costs in parameters, memory and arithmetic. `preset` is one of `MODELS`."""
    if preset not in MODELS:
        raise TokenlabError(f"There is no preset {preset!r}. Pick from {', '.join(MODELS)}.")
    menu = ipywidgets.Dropdown(options=list(MODELS), value=preset, layout={"width": "auto"})
    # Without continuous_update, a number box waits for Enter.
    options = {"continuous_update": True, "layout": {"width": "15em"}}
    boxes = {
        "vocab_size": ipywidgets.IntText(description="Vocabulary V", **options),
        "width": ipywidgets.IntText(description="Width d", **options),
        "tied": ipywidgets.Checkbox(
            description="Tied embeddings", indent=False, layout={"width": "auto"}
        ),
        "body": ipywidgets.FloatText(description="Body (millions)", **options),
        "extra_width": ipywidgets.IntText(description="Extra table's width", **options),
    }

    def fill(_change: object = None) -> None:
        for name, value in _settings(MODELS[menu.value]).items():
            boxes[name].value = value

    fill()
    menu.observe(fill, "value")
    return live(_draw, preset=menu, **boxes)


def _settings(model: Model) -> dict[str, Any]:
    """The model as the boxes hold it."""
    settings = model._asdict() | {"body": round(model.body / 1e6, 1)}
    return {name: value for name, value in settings.items() if name != "source"}


def _draw(preset: str, **settings: Any) -> Html:
    in_range = all(0 <= value <= LARGEST for value in settings.values())
    if not (in_range and settings["vocab_size"] and settings["width"]):
        raise TokenlabError(
            "Vocabulary V and Width d take numbers from 1 to a billion. "
            "Body and Extra table's width take numbers from 0 to a billion."
        )
    model = Model(**settings | {"body": round(settings["body"] * 1e6)})
    cost = vocabulary_cost(model)
    one = f"{model.vocab_size:,} × {model.width:,}"
    extra = f" + {model.vocab_size:,} × {model.extra_width:,}" if model.extra_width else ""
    tables = ("" if model.tied else "2 × ") + one + extra
    rows = [
        ("Parameters", tables, cost.parameters, _share(cost.share_of_parameters)),
        ("Memory in MB", "2 bytes per parameter", round(2 * cost.parameters / 1e6, 1), ""),
        ("Multiplications per token", one, cost.multiplications, _share(cost.share_of_arithmetic)),
    ]
    changed = "Your changes to " if settings != _settings(MODELS[preset]) else ""
    return stack(
        table(rows, ["The vocabulary's cost", "Calculation", "Amount", "Share of the model"], 1),
        tag("small", f"{changed}{preset}. Its shape is from {MODELS[preset].source}."),
    )


def _share(share: float) -> Html:
    drawn = tag("div", bar(share, track=True), style="display:inline-block;vertical-align:middle")
    return tag("div", drawn, f" {share:.1%}", style="white-space:nowrap")
