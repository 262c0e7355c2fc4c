"""Embeddings: the reader's own words, which the browser draws, and figures for a slide."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import compress, permutations
from pathlib import Path
from typing import TYPE_CHECKING

import ipywidgets
import numpy as np
import regex

from tokenlab.errors import TokenlabError
from tokenlab.files import write_csv
from tokenlab.measure.embeddings import Embeddings, Neighbour, Projection, pca
from tokenlab.pipeline.tokens import Token
from tokenlab.views.kit import PALETTE, Html, beside, note, stack, tag, tint
from tokenlab.views.kit.chips import chip, shortened, visible
from tokenlab.views.kit.drawing import card, shape, text_width
from tokenlab.views.kit.labels import Box, place_labels
from tokenlab.views.kit.panels import Panel, live
from tokenlab.views.kit.plots import plot_label, set_title
from tokenlab.views.kit.saving import add_save_button, save_plot
from tokenlab.views.kit.tables import table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_WORDS = 200  # on the map
MOST_ROWS = 12  # in the heat map and the table of neighbours
NEIGHBOURS = 7
LONGEST_LABEL = 16
WIDTH, HEIGHT, MARGIN, FONT = 420, 290, 40, 15  # pixels
RADIUS = 4.5  # of a point
SEVERAL_TOKENS = "These words have several tokens, so we use the mean of their rows:"


def neighbours(found: Iterable[Neighbour]) -> Html:
    """Tokens with their scores under them. WordPiece's ## stays, to tell ##cat from cat."""
    chips = [chip(_spelled(token), f"{score:z.2f}") for token, score in found]
    return tag("div", *chips, "" if chips else "(no neighbours)", style="line-height:1.35")


def _spelled(token: Token) -> bytes | str:
    # A combining mark straight after ## would be drawn as a box; `visible` gives it a base.
    return "##" + visible(token.piece[2:]) if token.piece.startswith("##") else token.bytes


def embedding_explorer(emb: Embeddings, words: str) -> Panel:
    """A widget: type words, and see or save their heat map, their neighbours and their map."""
    versions = {False: emb, True: emb.centred()}

    @lru_cache(maxsize=1024)  # each search reads the whole table
    def row(word: str, centred: bool) -> tuple[Html, Html]:
        return tag("b", _short(word)), neighbours(versions[centred].neighbours(word, NEIGHBOURS))

    def draw(words: str, centred: bool) -> Html:
        shown = versions[centred]
        usable, remarks = _sort_out(shown, words)
        if not usable:
            return stack(*remarks, note("Type some words, with spaces or commas between them."))
        first = usable[:MOST_ROWS]
        if len(usable) > MOST_ROWS:
            remarks.append(note(f"The tables show the first {MOST_ROWS} words; the map shows all."))
        nearest = table([row(word, centred) for word in first], ["Word", "Nearest tokens"])
        heading = tag("b", f"Cosine similarity ({shown.name})")
        pictures = beside(stack(heading, heat_map(shown, first)), word_map(shown, usable))
        return stack(*remarks, pictures, nearest)

    def write(folder: Path, words: str, centred: bool) -> None:
        _save(folder, versions[centred], _sort_out(versions[centred], words)[0])

    box = ipywidgets.Text(
        words, description="Words (then Enter)", continuous_update=False, layout={"width": "98%"}
    )
    panel = live(draw, words=box, centred=False)
    add_save_button(panel, "words", write)
    return panel


def _save(folder: Path, emb: Embeddings, words: list[str]) -> None:
    if len(words) < 2:
        raise TokenlabError("Type two or more words that the model knows, and press Enter.")
    flat = pca(emb.directions(words))
    places = [(word, *point) for word, point in zip(words, flat.points.round(4).tolist())]
    figure = map_plot(flat, words, f"A PCA map of {len(words)} words ({emb.name})")
    save_plot(folder / "map", figure, [("word", "x", "y"), *places])

    first = words[:MOST_IN_FIGURE]
    which = "each pair of words" if first == words else f"the first {len(first)} words"
    cosines = [(word, *row) for word, row in zip(words, emb.similarities(words).round(4).tolist())]
    figure = similarity_plot(emb, first, f"The cosine of {which} ({emb.name})")
    save_plot(folder / "heat_map", figure, [("word", *words), *cosines])

    nearest = [
        (word, visible(_spelled(token)), token.id, round(score, 4))
        for word in words[:MOST_ROWS]
        for token, score in emb.neighbours(word, NEIGHBOURS)
    ]
    write_csv(folder / "neighbours.csv", [("word", "neighbour", "id", "cosine"), *nearest])


def _sort_out(emb: Embeddings, text: str) -> tuple[list[str], list[Html]]:
    """The words that have a direction, and what the reader should know about the rest."""
    words = list(dict.fromkeys(regex.findall(r"[^\s,，、]+", text)))
    if len(words) > MOST_WORDS:
        raise TokenlabError(f"The map takes {MOST_WORDS} words, not {len(words):,}. Type fewer.")
    usable, refused, split = [], [], []
    for word in words:
        try:
            emb.directions([word])
        except TokenlabError as error:
            refused.append(str(error).replace(repr(word), repr(_short(word))))
            continue
        usable.append(word)
        if len(tokens := emb.tokens(word)) > 1:
            pieces = " + ".join(visible(token.bytes) for token in tokens[:8])
            more = " + …" if len(tokens) > 8 else ""
            split.append(f"{_short(word)} = {pieces}{more}")
    remarks = [note(message) for message in refused[:3]]
    if len(refused) > 3:
        remarks.append(note(f"{len(refused) - 3} more words are left out as well."))
    if split:
        remarks.append(note(f"{SEVERAL_TOKENS} {'; '.join(split)}"))
    return usable, remarks


def heat_map(emb: Embeddings, words: Sequence[str]) -> Html:
    """Every cosine as a number on a tint: blue above zero, orange below."""
    pad = "padding:0.3em 0.25em;text-align:center;white-space:nowrap"
    heads = [tag("th", _short(word), style=pad) for word in words]
    lines = [tag("tr", tag("th"), *heads)]
    for head, word, cosines in zip(heads, words, emb.similarities(words)):
        cells = (
            tag(
                "td",
                f"{value:z.2f}",
                title=f"{_short(word)} and {_short(other)}",
                style=f"{pad};background:{tint(0 if value >= 0 else 1, abs(value) * 0.7)}",
            )
            for other, value in zip(words, cosines.round(2))
        )
        lines.append(tag("tr", head, *cells))
    return tag("table", *lines, style="font-size:0.9em;border-collapse:collapse;table-layout:auto")


def word_map(emb: Embeddings, words: Sequence[str]) -> Html:
    """The words' PCA map. Hovering over a point names it, and its true nearest word."""
    try:
        points, kept = pca(emb.directions(words))
    except TokenlabError as error:
        return note(str(error))
    room = np.array([WIDTH, HEIGHT]) - 2 * MARGIN
    scale = min(room / np.maximum(np.ptp(points, axis=0), 1e-12))  # one scale for both axes
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    pixels = np.rint((points - middle) * [scale, -scale] + [WIDTH / 2, HEIGHT / 2])
    spots, labels = [(int(x), int(y)) for x, y in pixels], [_short(word) for word in words]
    sizes = [(text_width(label, FONT) + 2, FONT + 3) for label in labels]
    boxes = place_labels(spots, sizes, Box(2, 2, WIDTH - 2, HEIGHT - 2))

    shapes = []
    for (x, y), label, box in zip(spots, labels, boxes):
        if box:
            end_x, end_y = box.nearest_to((x, y))
            shapes.append(shape("path", d=f"M{x} {y}L{end_x} {end_y}", stroke="#999"))
            centre = (box.left + box.right) / 2
            shapes.append(shape("text", label, x=centre, y=box.high - 4, font_size=FONT))
        shapes.append(shape("circle", cx=x, cy=y, r=RADIUS, fill=PALETTE[0]))
    cosines = emb.similarities(words).round(9) - 3 * np.eye(len(words))
    hints = [
        f"{label}: nearest here is {labels[row.argmax()]} ({row.max():z.2f})"
        for label, row in zip(labels, cosines)
    ]
    drawing = card(WIDTH, HEIGHT, shapes, f"A map of {', '.join(labels)}")
    caption = "Put the mouse on a point to see its nearest word by cosine."
    if len(words) == 2:
        caption = (
            "Any two points lie on a line, so this map shows nothing useful. Add a third word."
        )
    if left_out := boxes.count(None):
        caption += f" There is no room for {left_out} of the labels."
    targets = _hover_targets(pixels, hints)
    return stack(
        tag("b", f"PCA map: it keeps {sum(kept or ()):.0%} of the variance"),
        tag("div", drawing, *targets, style="position:relative;display:inline-block;line-height:0"),
        tag("div", tag("small", caption), style=f"max-width:{WIDTH / FONT:g}em"),
    )


def _hover_targets(pixels: np.ndarray, hints: list[str]) -> Iterator[Html]:
    """A square over each point. It names all the points that touch it, and covers no other."""
    for x, y in pixels:
        gaps = np.abs(pixels - [x, y]).max(axis=1)
        touching = gaps < 2 * RADIUS
        reach = gaps[~touching].min(initial=4 * RADIUS) / 2
        place = f"left:{(x - reach) / WIDTH:.2%};top:{(y - reach) / HEIGHT:.2%}"
        size = f"width:{2 * reach / WIDTH:.2%};height:{2 * reach / HEIGHT:.2%}"
        hint = "\n".join(compress(hints, touching))
        yield tag("span", title=hint, style=f"position:absolute;{place};{size};cursor:help")


def _short(word: str) -> str:
    return shortened(word, LONGEST_LABEL)


MARKERS = "os^DvPX"  # so that groups differ by more than colour
MOST_IN_FIGURE = 40


def similarity_plot(emb: Embeddings, words: Iterable[str], title: str) -> "Figure":
    """A heat map of cosines. `words` may map each to a gloss, for when no font can draw it."""
    import matplotlib.pyplot as plt

    words = words if isinstance(words, Mapping | str) else list(words)
    cosines, labels = emb.similarities(words), _labels(words)
    if not 2 <= (count := len(labels)) <= MOST_IN_FIGURE:
        raise TokenlabError(f"A heat map takes 2 to {MOST_IN_FIGURE} words, not {count}.")
    side = 1.8 + 0.38 * count
    figure, axes = plt.subplots(figsize=(max(8, 2.6 + 0.52 * count), side), layout="constrained")
    others = np.ma.masked_array(cosines, np.eye(count, dtype=bool))  # a word with itself is 1
    image = axes.imshow(others, cmap="Blues", vmin=min(0, others.min()), vmax=1, aspect="auto")
    for row, column in permutations(range(count), 2):
        value = cosines[row, column]
        ink = "white" if value > 0.65 else "black"
        axes.text(column, row, f"{value:z.2f}", ha="center", va="center", color=ink, size=11)
    axes.set_xticks(range(count), labels, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(count), labels)
    axes.spines[:].set_visible(False)
    figure.colorbar(image, label=plot_label(f"Cosine similarity ({emb.name})"), shrink=0.9)
    set_title(axes, title)
    return figure


def map_plot(
    projection: Projection, words: Iterable[str], title: str, groups: Sequence[int] | None = None
) -> "Figure":
    """Labelled points, marked by group. `words` may map each to a gloss, as in a heat map."""
    import matplotlib.pyplot as plt

    points, labels = projection.points, _labels(words)
    group_of = np.zeros(len(points), int) if groups is None else np.array(groups)
    if not len(points) == len(labels) == len(group_of):
        raise TokenlabError(f"The map has {len(points)} points. Give a word and a group for each.")
    figure, axes = plt.subplots(figsize=(8.5, 5.6), layout="constrained")
    for group in np.unique(group_of):
        x, y = points[group_of == group].T
        axes.scatter(x, y, 50, PALETTE[group % 7], marker=MARKERS[group % 7], zorder=3)
    axes.margins(0.09)
    axes.set_aspect("equal", adjustable="datalim")
    if projection.kept:
        axes.set_xlabel(f"First principal component ({projection.kept[0]:.0%} of the variance)")
        axes.set_ylabel(f"Second component ({projection.kept[1]:.0%})")
    else:
        axes.set(xlabel="t-SNE 1 (no unit)", ylabel="t-SNE 2 (no unit)", xticks=[], yticks=[])
    set_title(axes, title)
    figure.draw_without_rendering()  # labels are placed in pixels, so the layout must be final
    figure.set_layout_engine("none")
    _write_labels(axes, points, labels)
    return figure


def _write_labels(axes: "Axes", points: np.ndarray, labels: list[str]) -> None:
    texts = [axes.text(0, 0, label, ha="center", va="center", size=12) for label in labels]
    sizes = [(box.width + 3, box.height + 1) for box in (t.get_window_extent() for t in texts)]
    pixels = [(x, y) for x, y in axes.transData.transform(points)]
    boxes = place_labels(pixels, sizes, Box(*axes.get_window_extent().extents))
    to_data = axes.transData.inverted().transform
    for text, pixel, box in zip(texts, pixels, boxes):
        if box is None:
            text.remove()
            continue
        text.set_position(tuple(to_data(((box.left + box.right) / 2, (box.low + box.high) / 2))))
        x, y = to_data([pixel, box.nearest_to(pixel)]).T
        axes.plot(x, y, color="#999999", linewidth=0.7, scalex=False, scaley=False)
    if left_out := boxes.count(None):
        axes.set_xlabel(f"{axes.get_xlabel()}; no room for {left_out} labels")


def _labels(words: Iterable[str]) -> list[str]:
    glosses = words if isinstance(words, Mapping) else {}
    return [plot_label(word, glosses.get(word)) for word in words]
