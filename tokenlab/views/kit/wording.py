"""A finished view in the reader's language. Views are written in English, and know no other."""

import base64
import html
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from tokenlab.sources.translations import BETWEEN_PHRASES, Phrases
from tokenlab.views.kit import GREY, Html, escape, tag

# Any tag but those that `escape` puts round $ and \\, in the middle of a text.
_TAG = re.compile(r"((?!<span>[$\\]</span>)(?<!<span>[$\\])<[^<>]*>)")
_EMPTY = ("<img", "<br", "<wbr", "<hr")
_AS_TYPED = re.compile(r"<(code|pre|script|style)\b|white-space:pre")
FEW_WORDS = re.compile(r"[A-Za-z]+( [A-Za-z]+){0,2}")
_PAIRS_IN_A_LINE = 8


@dataclass
class Wording:
    phrases: Phrases
    typed: str | None = None  # what the text boxes hold, while a widget draws

    def say(self, text: str) -> str:
        return self.phrases.say(text, self.typed or "")

    def view(self, markup: str) -> Html:
        """Code, and so every token, stays as it is. A picture gets a caption, unless an
        earlier one has the same.
        """
        parts = _TAG.split(markup)  # texts, with a tag between each two
        inside = [""]  # the tags that are open
        captions = set()
        for at, part in enumerate(parts):
            if at % 2 == 0:
                if part and not any(map(_AS_TYPED.search, inside)):
                    text = html.unescape(re.sub("</?span>", "", part))
                    said = self.text(text, inside[-1])
                    parts[at] = part if said == text else escape(said)
            elif part.startswith("<img alt="):
                caption = self._under_image(part)
                parts[at] = captioned(part, "" if caption in captions else caption)
                captions.add(caption)
            elif part.startswith("</"):
                inside = inside[:-1] or [""]
            elif not part.startswith(_EMPTY):
                inside.append(part)
                parts[at] = re.sub(r'(?<= title=")[^"]*', self._tooltip, part)
        return Html("".join(parts))

    def text(self, text: str, parent: str) -> str:
        """A few plain words may be data. Their key has bars, so that no label passes for them."""
        if parent.startswith(("<td", "<div")) and FEW_WORDS.fullmatch(text):
            said = self.phrases.known.get(f"| {text} |")
            if said and text not in (self.typed or ""):
                return said.strip("| ")
            if self.typed is None:
                return text
        return self.say(text)

    def beside_menus(self, markup: str) -> str:
        """A widget's still picture shows a menu's choice as it shows typed text, so it stays."""

        def explained(choice: re.Match[str]) -> str:
            said = self.phrases.known.get(choice[1], choice[1])
            return choice[0] if said == choice[1] else f"{choice[0]} = {html.escape(said)}"

        return re.sub(r'class="box-\d+">([^<]+)</code>(?! = )', explained, str(markup))

    def under_plot(self, description: str, labels: Iterable[str] = ()) -> Html:
        """A caption: the titles and axes that the description names, then the other labels."""
        lines = []
        for part in BETWEEN_PHRASES.split(description.removeprefix("A plot"))[::2]:
            way, english = re.findall(r"(Across: |Up: |)(.*?)\.?$", part)[0]
            if (said := self.say(english)) != english:
                lines.append(self.say(way) + said)
        others = (" ".join(label.split()) for label in labels)
        pairs = {label: self.say(label) for label in others if not _is_named(label, description)}
        beside = [f"{label} = {said}" for label, said in pairs.items() if said != label]
        columns = tag("div", *(tag("div", pair) for pair in beside), style="columns:15em")
        return _caption([*lines, columns if len(beside) > _PAIRS_IN_A_LINE else " · ".join(beside)])

    def under_print(self, printed: str) -> Html:
        """What code prints is never changed. Those of its lines that we know are said again."""
        lines = (line for line in printed.splitlines() if not FEW_WORDS.fullmatch(line))
        return _caption(said for line in lines if (said := self.say(line)) != line)

    def _under_image(self, image: str) -> Html:
        drawing = "".join(re.findall(r'svg\+xml;base64,([^"]*)', image))
        labels = re.findall(r">([^<]+)</text>", base64.b64decode(drawing).decode())
        return self.under_plot(html.unescape(image.split('"')[1]), map(html.unescape, labels))

    def _tooltip(self, title: re.Match[str]) -> str:
        return html.escape(self.say(html.unescape(title[0])))


def captioned(image: str, caption: str) -> str:
    """The new attribute prevents a second caption."""
    return image.replace("<img", '<img translate="no"', 1) + caption


def _is_named(label: str, description: str) -> bool:
    """As a whole title or axis. A legend's word may also occur inside a title."""
    return bool(re.search(rf"(^|[.:?] ){re.escape(label.rstrip('.'))}(\.|$)", description))


def _caption(lines: Iterable[str]) -> Html:
    rows = [tag("div", line) for line in lines if line]
    style = f"border-left:3px solid {GREY};padding:2px 10px;white-space:pre-wrap;max-width:48em"
    return tag("div", *rows, style=style) if rows else Html()


chosen: Wording | None = None  # None for English


def translated(view: Html) -> Html:
    return chosen.view(view) if chosen else view


@contextmanager
def sparing(typed: str) -> Iterator[None]:
    """Meanwhile, nothing that is a part of this text is translated."""
    global chosen
    before, chosen = chosen, chosen and replace(chosen, typed=typed)
    try:
        yield
    finally:
        chosen = before
