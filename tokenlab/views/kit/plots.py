"""Plots and line drawings: one look, no empty boxes, and room for every label."""

import html
import io
import math
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

import regex

from tokenlab.views.kit import PALETTE, Html, picture, wording

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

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
    from matplotlib.text import Text

    if not wording.chosen:
        return Html()
    legends = [*figure.legends, *filter(None, (axes.get_legend() for axes in figure.axes))]
    named = {text.get_text() for legend in legends for text in legend.get_texts()}
    for axes in figure.axes:
        named |= {axes.get_title("left"), axes.get_title(), axes.get_xlabel(), axes.get_ylabel()}
        axes.get_xticklabels(), axes.get_yticklabels()  # they have no text until asked for
    texts = figure.findobj(Text)
    for text in (text for text in texts if text.get_text() in {figure.get_suptitle(), *named}):
        english = " ".join(text.get_text().split())
        if (said := wording.chosen.say(english)) != english and all(map(_can_draw, said)):
            width = math.ceil(len(said) / len(text.get_text().splitlines()))
            text.set(text=textwrap.fill(said, width + 2), fontfamily=_installed_fonts())
    return wording.chosen.under_plot(description(figure), (text.get_text() for text in texts))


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


INK = "#222"


def shape(name: str, content: str = "", **attributes: object) -> str:
    """An SVG element. `stroke_width` is written `stroke-width`, and the content stays text."""
    written = "".join(
        f' {key.replace("_", "-")}="{html.escape(str(value))}"' for key, value in attributes.items()
    )
    return f"<{name}{written}>{html.escape(content)}</{name}>"


def text_width(text: str, size: int) -> int:
    """About how many pixels the text takes. Only the browser knows exactly."""
    return round(size * sum(map(_width_in_ems, text)))


def _width_in_ems(character: str) -> float:
    if character.isascii() or character == "−":
        return 0.62
    is_wide = unicodedata.east_asian_width(character) in "WF"
    return 1.2 if is_wide else 0.75


def card(width: int, height: int, shapes: Iterable[str], description: str) -> Html:
    """The shapes on white, like a plot: an image cannot take its colours from the page's theme."""
    drawing = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" fill="{INK}" text-anchor="middle" '
        'font-family="Menlo,Consolas,DejaVu Sans Mono,monospace">'
        f"{shape('rect', width=width, height=height, rx=6, fill='white')}{''.join(shapes)}</svg>"
    )
    return picture(drawing.encode(), "svg+xml", description, (width, height))


Point = tuple[float, float]

DOT = 6  # the room that a point keeps round itself
GAPS = (8, 20, 34, 50, 68, 88)  # between a point and its label, nearest first
# Left and right come first, then the other multiples of 45 degrees, then the rest.
ANGLES = sorted(range(0, 360, 15), key=lambda angle: (angle % 180 > 0, angle % 45 > 0))


class Box(NamedTuple):
    left: float
    low: float
    right: float
    high: float

    def overlaps(self, other: "Box") -> bool:
        across = self.left < other.right and other.left < self.right
        return across and self.low < other.high and other.low < self.high

    def nearest_to(self, point: Point) -> Point:
        return min(max(point[0], self.left), self.right), min(max(point[1], self.low), self.high)


def place_labels(points: Sequence[Point], sizes: Sequence[Point], frame: Box) -> list[Box | None]:
    """A box for each label that covers no point and no other label, or None if there is no room."""
    taken = [Box(x - DOT, y - DOT, x + DOT, y + DOT) for x, y in points]
    labels: list[Box] = []
    lines: list[Box] = []  # from points to their labels, as rows of specks
    placed: list[Box | None] = [None] * len(points)
    waiting = list(range(len(points)))
    # Everyone tries the nearest ring before anyone tries the next. The last pass may cross lines.
    for tidy, gap in product((True, False), GAPS):
        for at in waiting:
            for box in _ring(points[at], sizes[at], gap, frame):
                if any(map(box.overlaps, taken)):
                    continue
                line = _specks(points[at], box.nearest_to(points[at]))
                crosses = (speck.overlaps(label) for speck in line for label in labels)
                if tidy and (any(map(box.overlaps, lines)) or any(crosses)):
                    continue
                placed[at] = box
                taken.append(box)
                labels.append(box)
                lines += line
                break
        waiting = [at for at in waiting if placed[at] is None]
    return placed


def _ring(point: Point, size: Point, gap: int, frame: Box) -> Iterator[Box]:
    x, y = point
    width, height = size
    for angle in map(math.radians, ANGLES):
        across, up = round(math.cos(angle), 3), round(math.sin(angle), 3)
        reach = max(abs(across), abs(up))
        left = round(x + gap * across + (across / reach - 1) * width / 2)
        low = round(y + gap * up + (up / reach - 1) * height / 2)
        if frame.left <= left <= frame.right - width and frame.low <= low <= frame.high - height:
            yield Box(left, low, left + width, low + height)


def _specks(start: Point, end: Point) -> list[Box]:
    steps = int(math.dist(start, end) // 6)
    specks = []
    for step in range(1, steps):
        along = step / steps
        x = start[0] + (end[0] - start[0]) * along
        y = start[1] + (end[1] - start[1]) * along
        specks.append(Box(x, y, x, y))
    return specks
