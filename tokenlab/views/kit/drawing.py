"""Line drawings, as SVG. The browser draws their text, so it can be in any script."""

import html
import unicodedata
from collections.abc import Iterable

from tokenlab.views.kit import Html, picture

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
