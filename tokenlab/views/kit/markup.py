"""The HTML that all views are made of.

Styles are inline, as JupyterLab strips style sheets from a notebook that has not been run. Colours
are see-through and text keeps the page's colour, so one view suits light and dark themes.
"""

import base64
import html
import inspect
import textwrap
from collections.abc import Iterable
from typing import Any

# Okabe and Ito's colours, which colour-blind readers can tell apart.
PALETTE = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#999999"]
GREY = "rgba(128,128,128,.45)"


class Html(str):
    """Markup that is safe to show. Any other string that reaches a view is shown as typed."""

    def _repr_html_(self) -> str:
        return str.__str__(self)

    def __repr__(self) -> str:
        return "<view>"


_PAGE_SETTINGS = Html(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    '<meta http-equiv="Content-Security-Policy"'
    """ content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">"""
)


def escape(value: object) -> Html:
    """The value as text: neither the browser nor MathJax will act on any of it."""
    if isinstance(value, Html):
        return value
    if hasattr(value, "_repr_html_"):
        return Html(value._repr_html_())
    text = html.escape(str(value).encode(errors="backslashreplace").decode(), quote=False)
    # MathJax does not look for a formula across the edge of an element.
    return Html(text.replace("$", "<span>$</span>").replace("\\", "<span>\\</span>"))


def tag(name: str, *children: object, **attributes: object) -> Html:
    """An element. Its children and attributes are escaped, unless a child is already Html."""
    written = "".join(f' {key}="{html.escape(str(value))}"' for key, value in attributes.items())
    return Html(f"<{name}{written}>{''.join(map(escape, children))}</{name}>")


def page(title: str, parts: Iterable[object], style: str, language: str = "") -> bytes:
    """A file that stands alone. A browser will run no script in it, and fetch nothing for it."""
    head = tag("head", _PAGE_SETTINGS, tag("title", title), tag("style", Html(style)))
    body = tag("body", tag("main", tag("h1", title), *parts))
    return f"<!doctype html>\n{tag('html', head, body, lang=language)}\n".encode()


def stack(*parts: object) -> Html:
    """Views or lines of text, one under the other."""
    return tag("div", *(tag("div", part, style="margin:6px 0") for part in parts if part != ""))


def titled(title: str, *parts: object) -> Html:
    """Views under a title that says what they show."""
    return stack(tag("b", title), *parts)


def beside(*parts: object) -> Html:
    """Views side by side, as far as the window allows."""
    style = "display:inline-block;vertical-align:top;margin-right:28px;max-width:100%"
    return tag("div", *(tag("div", part, style=style) for part in parts))


def note(*parts: object) -> Html:
    """A remark that stands out from the results, such as a warning or a stand-in's label."""
    style = f"border-left:4px solid {PALETTE[1]};background:{tint(1, 0.12)};padding:5px 10px"
    return tag("div", *parts, style=style)


def with_code(text: str) -> Html:
    """The text, with what stands between backticks as code."""
    parts = enumerate(text.split("`"))
    style = "white-space:pre-wrap"  # a space at the start of a token matters
    return tag("span", *(tag("code", part, style=style) if at % 2 else part for at, part in parts))


def tint(index: int, strength: float = 0.3) -> str:
    """A see-through colour of the palette."""
    red, green, blue = bytes.fromhex(PALETTE[index % len(PALETTE)][1:])
    return f"rgba({red},{green},{blue},{strength:g})"


def picture(data: bytes, kind: str, description: str, size: tuple[int, int] | None = None) -> Html:
    """A PNG or SVG as an image. Unlike inline SVG, it shows before the notebook is run.

    Given its `size` in pixels, it grows with the page's text, as far as the window's height allows.
    """
    source = f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
    style = "max-width:100%"
    if size:
        width, height = size
        fits_the_window = f"{57 * width / max(height, 1):.0f}vh"  # then it is 57% as high
        follows_the_text = f"{width / 14:.1f}em"  # JupyterLab's text starts at 14 pixels
        style += f";width:clamp({width}px,{fits_the_window},{follows_the_text})"
    return Html(f'<img alt="{html.escape(description)}" style="{style}" src="{source}">')


class _Listing(str):
    """Markdown, so that JupyterLab and GitHub each colour the code in their own theme."""

    def _repr_markdown_(self) -> str:
        return str.__str__(self)

    def __repr__(self) -> str:
        return "<source code>"


def source(*definitions: Any, language: str = "python") -> _Listing:
    """The source of functions or classes, as it stands. A string is shown as code too."""
    texts = [
        item if isinstance(item, str) else textwrap.dedent(inspect.getsource(item))
        for item in definitions
    ]
    homes = dict.fromkeys(getattr(item, "__module__", "") for item in definitions)
    files = [f"`{home.replace('.', '/')}.py`" for home in homes if home.startswith("tokenlab.")]
    code = "\n\n".join(texts).rstrip()
    fence = "```"
    while fence in code:
        fence += "`"
    credit = f"From {' and '.join(files)}:\n\n" if files else ""
    return _Listing(f"{credit}{fence}{language}\n{code}\n{fence}")
