"""Plots with matplotlib: one look, no empty boxes, and words in the reader's language."""

import io
import math
import textwrap
from functools import cache
from typing import TYPE_CHECKING

import regex

from tokenlab.views.kit import PALETTE, Html, picture, wording

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.text import Text

_SCRIPTS = ["Arabic", "Hebrew", "Devanagari", "Bengali", "Tamil", "Thai", "Myanmar", "Ethiopic"]
_FONTS = [  # matplotlib's own, then those of Linux, macOS and Windows
    "DejaVu Sans",
    *("Noto Sans CJK SC", "Noto Sans CJK JP", *(f"Noto Sans {script}" for script in _SCRIPTS)),
    *("PingFang SC", "Hiragino Sans GB", "Arial Unicode MS"),
    *("Microsoft YaHei", "Malgun Gothic", "Nirmala UI", "Leelawadee UI", "Myanmar Text", "Ebrima"),
]
# These scripts join or reorder their letters. Before 3.11, matplotlib silently does neither.
_SHAPED_SCRIPTS = (
    "Arabic Hebrew Syriac Thaana Nko Devanagari Bengali Gurmukhi Gujarati Oriya Tamil Telugu "
    "Kannada Malayalam Sinhala Tibetan Myanmar Khmer"
)
_SHAPED = regex.compile("|".join(rf"\p{{{script}}}" for script in _SHAPED_SCRIPTS.split()))


def plot_style() -> None:
    """Type large enough for a projector, colour-blind-safe colours, and fonts for every script."""
    import matplotlib
    from cycler import cycler

    matplotlib.rcParams.update(
        {
            "figure.figsize": (8, 4),
            "figure.dpi": 96,
            "figure.facecolor": "white",  # a card that reads alike in light and dark themes
            "figure.constrained_layout.use": True,
            "font.family": _installed_fonts(),
            "font.size": 12,
            "axes.titlesize": 13,
            "axes.titleweight": "bold",
            "axes.titlelocation": "left",
            "axes.prop_cycle": cycler(color=PALETTE),
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.axisbelow": True,
            "grid.color": "#e5e5e5",
            "legend.frameon": False,
            "lines.linewidth": 2.2,
            "image.cmap": "cividis",
            "svg.hashsalt": "tokenlab",
        }
    )


def plot_label(text: str, gloss: str | None = None) -> str:
    """Text that matplotlib draws as typed. Where it cannot: the gloss, or else U+732B."""
    if gloss is not None and not all(map(_can_draw, text)):
        return plot_label(gloss)
    safe = (c if _can_draw(c) else f"‹U+{ord(c):04X}›" for c in text)
    return "".join(safe).replace("$", r"\$")


def _can_draw(character: str) -> bool:
    import matplotlib

    if matplotlib.__version_info__ < (3, 11) and _SHAPED.match(character):
        return False
    return character == "\n" or ord(character) in _drawable()


def set_title(axes: "Axes", title: str) -> None:
    """A title as typed, in as many lines as it needs. Call it once the axes have their labels."""
    from matplotlib.figure import Figure

    figure = axes.figure
    assert isinstance(figure, Figure)
    figure.draw_without_rendering()  # the labels decide where the axes, and so the title, start
    room = figure.bbox.x1 - axes.bbox.x0 - 10
    drawn = axes.set_title("", loc="left")

    def fits(line: str) -> bool:
        drawn.set_text(plot_label(line.rstrip()))
        return drawn.get_window_extent().width <= room

    lines = []
    for paragraph in title.split("\n"):
        lines.append("")
        for word in regex.findall(r"\S+\s*", paragraph):
            # Chinese has no spaces, so a word that is too long may break after any character.
            for part in [word] if fits(word) else regex.findall(r"\X", word):
                if lines[-1] and not fits(lines[-1] + part):
                    lines.append("")
                lines[-1] += part
    drawn.set_text(plot_label("\n".join(line.rstrip() for line in lines)))
    figure.set_figheight(figure.get_figheight() + 0.22 * (len(lines) - 1))  # inches


def figure_bytes(figure: "Figure", kind: str = "png", dpi: int | None = None) -> bytes:
    """The plot as a file of that kind."""
    import matplotlib.pyplot as plt

    file = io.BytesIO()
    figure.savefig(file, format=kind, dpi=dpi)
    plt.close(figure)  # or the notebook would show it under the next cell that runs
    return file.getvalue()


def figure_html(figure: "Figure") -> Html:
    """A plot as an image, for use inside a widget or beside another view."""
    caption = translate_figure(figure)
    image = picture(figure_bytes(figure), "png", description(figure))
    return Html(wording.captioned(image, caption) if wording.chosen else image)


def translate_figure(figure: "Figure") -> Html:
    """Put titles, axes and legends in the chosen language, if a font has it. Returns a caption for
    all that is left in English.
    """
    if not wording.chosen:
        return Html()
    legends = [*figure.legends, *filter(None, (axes.get_legend() for axes in figure.axes))]
    named = {text.get_text() for legend in legends for text in legend.get_texts()}
    named.add(figure.get_suptitle())
    for axes in figure.axes:
        named |= {axes.get_title("left"), axes.get_title(), axes.get_xlabel(), axes.get_ylabel()}
    for text in (text for text in _texts(figure) if text.get_text() in named):
        english = " ".join(text.get_text().split())
        if (said := wording.chosen.say(english)) != english and all(map(_can_draw, said)):
            width = math.ceil(len(said) / len(text.get_text().splitlines()))
            text.set(text=textwrap.fill(said, width + 2), fontfamily=_installed_fonts())
    return wording.chosen.under_plot(description(figure), worded_labels(figure))


def worded_labels(figure: "Figure") -> list[str]:
    """Each text of the plot that has a word and is no formula, as one line. Ticks count too."""
    lines = dict.fromkeys(" ".join(text.get_text().split()) for text in _texts(figure))
    return [line for line in lines if regex.search("[A-Za-z]{2}", line) and line[0] != "$"]


def _texts(figure: "Figure") -> list["Text"]:
    from matplotlib.text import Text

    for axes in figure.axes:  # ticks have no text until it is asked for
        axes.get_xticklabels()
        axes.get_yticklabels()
    return figure.findobj(Text)


def description(figure: "Figure") -> str:
    """The plot's titles and the names of its axes, for a reader who cannot see it."""
    parts = [figure.get_suptitle()]
    for axes in figure.axes:
        parts += [axes.get_title(loc=side) for side in ("left", "center")]
        names = {"Across": axes.get_xlabel(), "Up": axes.get_ylabel()}
        parts += [f"{way}: {name}" for way, name in names.items() if name]
    said = dict.fromkeys(" ".join(part.split()).rstrip(".") for part in parts if part)
    return ". ".join(["A plot", *said])


@cache
def _installed_fonts() -> list[str]:
    from matplotlib.font_manager import fontManager

    installed = {font.name for font in fontManager.ttflist}
    return [name for name in _FONTS if name in installed]


@cache
def _drawable() -> frozenset[int]:
    from matplotlib.font_manager import FontProperties, findfont, get_font

    fonts = (get_font(findfont(FontProperties(family=[name]))) for name in _installed_fonts())
    return frozenset(point for font in fonts for point in font.get_charmap())
