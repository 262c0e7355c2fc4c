"""A Save button for a widget. It writes into a new folder, so no file is ever replaced.

To let readers save the plots of a panel, with their numbers:

    def write(folder: Path, words: str, centred: bool) -> None:  # the controls' values
        save_plot(folder / "map", map_plot(...), [("word", "x", "y"), *rows])

    add_save_button(panel, "words", write)

The first press writes map.png, map.svg and map.csv into `words-1`, and, after a change, the
next into `words-2`.
`write` may call `save_plot` several times. If there is nothing to save, it raises TokenlabError.
"""

import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import ipywidgets

from tokenlab.errors import TokenlabError
from tokenlab.files import claim, numbered, write_csv, write_whole
from tokenlab.views.kit import Html, note, stack, tag
from tokenlab.views.kit.panels import Panel
from tokenlab.views.kit.plots import figure_bytes

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def add_save_button(panel: Panel, name: str, write: Callable[..., None]) -> ipywidgets.Button:
    """A press calls `write(new_folder, **values)`. The view says what was saved, or why not."""
    outcome: list[Html] = []
    last_saved: dict[Path, dict[str, object]] = {}

    def save() -> None:
        values = {key: control.value for key, control in panel.controls.items()}
        # The second click of a double click comes when the first has done its work.
        same = [folder for folder, saved in last_saved.items() if saved == values]
        if panel.last_pressed is button and same and same[0].is_dir():
            outcome.append(_saved_in(same[0]))
            return
        last_saved.clear()
        try:
            folder = _save(name, lambda folder: write(folder, **values))
        except TokenlabError as error:
            outcome.append(note(f"Nothing was saved. {error}"))
        else:
            last_saved[folder] = values
            outcome.append(_saved_in(folder))

    def tell(_button: object) -> None:
        if outcome:
            panel.show(lambda: stack(outcome.pop(), Html(panel.view.value)))

    button = panel.add_button("Save", save)
    button.on_click(tell)  # runs after the panel's own redraw, and the next redraw removes it
    return button


def save_plot(stem: Path, figure: "Figure", rows: Iterable[Iterable[object]]) -> None:
    """The figure as PNG and SVG, and its numbers as CSV. The first row is the header."""
    for kind in ("png", "svg"):
        write_whole(f"{stem}.{kind}", figure_bytes(figure, kind, dpi=200))
    write_csv(f"{stem}.csv", rows)


def _save(name: str, write: Callable[[Path], None]) -> Path:
    folder = _new_folder(name)
    try:
        write(folder)
    except BaseException:  # an interrupt too
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return folder


def _saved_in(folder: Path) -> Html:
    files = ", ".join(sorted(file.name for file in folder.iterdir()))
    return note("Saved in the new folder ", tag("b", folder), f", beside this notebook: {files}.")


def _new_folder(name: str) -> Path:
    try:
        return claim(numbered(Path(name), from_one=True), Path.mkdir)
    except OSError as error:
        raise TokenlabError(
            f"A folder cannot be made beside this notebook: {error.strerror or error}. "
            "Open a copy of the notebook in a folder that you can write to."
        ) from None
