"""The playground as a widget: type a text, and tick the tokenizers to compare on it."""

import io
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stdout
from functools import partial

import ipywidgets

from tokenlab import browser
from tokenlab.errors import TokenlabError
from tokenlab.pipeline.tokenizer import Tokenizer
from tokenlab.sources import models, store
from tokenlab.sources.catalog import CATALOG, suggestion
from tokenlab.sources.models import HOMEMADE
from tokenlab.views.kit import Html, note, tag
from tokenlab.views.kit.chips import side_by_side
from tokenlab.views.kit.panels import Panel

TITLE_WIDTH = "5.5em"  # of "Text" and of the titles of the tick boxes, so that they line up


def playground(
    text: str = "The cat is sleeping. 今天天气真好",
    ticked: Sequence[str | Tokenizer] = ("characters", "words", "BPE"),
) -> Panel:
    """Our five schemes and the real tokenizers on this machine, on a text that the reader edits.

    `ticked` says which to start with: their names, or tokenizers of your own. None is trained or
    loaded before it is ticked. Nothing is downloaded, except in a browser, from the course's site.
    """
    ticked = [ticked] if isinstance(ticked, str | Tokenizer) else ticked
    real = [name for name, download in CATALOG.items() if download.tokenizer]
    present = [name for name in real if store.is_present(name) or store.find(name, extras=False)]
    makers: dict[str, Callable[[], Tokenizer]] = {
        **HOMEMADE,
        **{name: partial(models.load, name) for name in present},
    }
    loaded = _by_name([item for item in ticked if isinstance(item, Tokenizer)])
    names = [item for item in ticked if not isinstance(item, Tokenizer)]
    for name in names:
        if name in real and name not in present:
            if browser.SITE:
                raise TokenlabError(f"{name} is not on this site.")
            raise TokenlabError(f"{name} is not on this machine. Run `tokenlab fetch {name}`.")
        if name not in makers:
            raise TokenlabError(f"There is no tokenizer {name!r}. {suggestion(str(name), makers)}")
    groups = {
        "Made here": [*HOMEMADE, *(name for name in loaded if name not in real)],
        "Real": [name for name in real if name in present or name in loaded],
    }
    missing = [name for name in real if name not in groups["Real"]]
    ticks = _Ticks(groups, [*names, *loaded], _how_to_get(missing))
    panel = None

    def draw(text: str, tokenizers: Sequence[str]) -> Html:
        for name in tokenizers:
            if name not in loaded:
                try:
                    with redirect_stdout(_Waiting(panel, f"Getting {name} ready…")):
                        loaded[name] = makers[name]()
                except TokenlabError as error:
                    cause = str(error).replace("`", "")
                    return note(f"Cannot open {name}. Untick its box to go on. The cause: {cause}")
        return side_by_side(text, [loaded[name] for name in tokenizers])

    box = ipywidgets.Textarea(text, description="Text", rows=1, layout={"width": "98%"})
    box.style.description_width = TITLE_WIDTH
    panel = Panel(draw, {"text": box, "tokenizers": ticks})
    return panel.add_class("tokenlab-playground")


class _Waiting(io.StringIO):
    """The largest take seconds, so the view says what the wait is for, and shows progress bars."""

    def __init__(self, panel: Panel | None, what: str) -> None:
        super().__init__()
        self.panel, self.what = panel, what
        self.write("")

    def write(self, text: str) -> int:
        if self.panel:
            self.panel.show(lambda: note(self.what, " ", text.strip()))
        return len(text)


def _by_name(tokenizers: Sequence[Tokenizer]) -> dict[str, Tokenizer]:
    """Each under a name of its own: a reader's "BPE" must not pass for ours, or for another's."""
    named: dict[str, Tokenizer] = {}
    for tokenizer in tokenizers:
        name, number = tokenizer.name, 1
        while name in named or name in HOMEMADE:
            name = f"{tokenizer.name} (yours, {number})"
            number += 1
        named[name] = tokenizer if name == tokenizer.name else tokenizer.with_name(name)
    return named


def _how_to_get(missing: Sequence[str]) -> str:
    if not missing:
        return ""
    if browser.SITE:
        return tag("small", f"Real tokenizers that this site does not offer: {', '.join(missing)}.")
    return tag(
        "small",
        f"Real tokenizers not yet downloaded: {', '.join(missing)}. To add one, run ",
        tag("code", f"%run -m tokenlab fetch {missing[0]}"),
        " in a new cell, then run this cell again.",
    )


class _Ticks(ipywidgets.VBox, ipywidgets.ValueWidget):
    """Rows of tick boxes as one control, whose value is the ticked names.

    A still picture shows just that value, so it is the same whatever has been downloaded.
    """

    description = "Tokenizers"

    def __init__(self, groups: Mapping[str, list[str]], ticked: Sequence[str], hint: str) -> None:
        self.boxes = {
            name: _box(name, name in ticked) for names in groups.values() for name in names
        }
        rows = [
            _tick_row(title, [self.boxes[name] for name in names])
            for title, names in groups.items()
            if names
        ]
        footer = [ipywidgets.HTML(str(hint))] if hint else []
        super().__init__([*rows, *footer], layout={"width": "98%"})
        for box in self.boxes.values():
            box.observe(self._read_boxes, "value")
        self._read_boxes()

    def _read_boxes(self, _change: object = None) -> None:
        self.value = tuple(name for name, box in self.boxes.items() if box.value)


def _box(name: str, ticked: bool) -> ipywidgets.Checkbox:
    label = name
    if name in CATALOG and name.endswith("_base"):  # the others are named after their model
        model = CATALOG[name].description.removesuffix("'s tokenizer")
        label = f"{name} ({model})"
    layout = {"width": "auto", "margin": "0 16px 0 0"}
    return ipywidgets.Checkbox(ticked, description=label, indent=False, layout=layout)


def _tick_row(title: str, boxes: Sequence[ipywidgets.Checkbox]) -> ipywidgets.HBox:
    layout = {"flex": f"0 0 {TITLE_WIDTH}", "margin": "0 12px 0 0", "justify_content": "flex-end"}
    heading = ipywidgets.Label(title, layout=layout)
    return ipywidgets.HBox([heading, ipywidgets.Box(boxes, layout={"flex_flow": "row wrap"})])
