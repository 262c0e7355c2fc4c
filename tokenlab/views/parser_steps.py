"""The reply parser's state machine, token by token."""

import functools
import json
from typing import Any

import ipywidgets

from tokenlab.chat.replies import GEMMA, Event, ReplyParser, UnreadableReply
from tokenlab.pipeline.tokenizer import Tokenizer
from tokenlab.pipeline.tokens import Token
from tokenlab.views.kit import PALETTE, Html, note, stack, tag
from tokenlab.views.kit.chips import chip, visible
from tokenlab.views.kit.drawing import INK, card, shape, text_width
from tokenlab.views.kit.panels import Panel

BEHIND, AHEAD = 80, 40  # tokens shown around the current one

_RADIUS = 35
_PLACES = {
    "channel": (125, 42),
    "thought": (125, 152),
    "draft": (125, 262),
    "text": (370, 152),
    "done": (370, 262),
    "call": (610, 152),
    "error": (610, 262),
    "string": (800, 152),
}
# The arrows that are always drawn, and how far each bends. The others show when they are taken.
_BENDS = {
    ("text", "channel"): 0,
    ("channel", "thought"): 0,
    ("thought", "text"): 0,
    ("thought", "draft"): 0,
    ("draft", "text"): 0,
    ("text", "call"): 50,
    ("call", "text"): 50,
    ("call", "string"): 50,
    ("string", "call"): 50,
    ("text", "done"): 0,
    ("call", "error"): 0,
}


def state_machine(state: str = "text", before: str | None = None) -> Html:
    """The states, with `state` filled in, and the arrow from `before` drawn heavy."""
    bends = dict(_BENDS)
    if before and before != state:
        bends.setdefault((before, state), 110)
    shapes = [
        part
        for (start, end), bend in bends.items()
        for part in _arrow(start, end, bend, taken=(start, end) == (before, state))
    ]
    for name, (x, y) in _PLACES.items():
        fill, ink = (PALETTE[0], "white") if name == state else ("#f2f2f2", INK)
        shapes.append(shape("circle", cx=x, cy=y, r=_RADIUS, fill=fill, stroke=INK))
        shapes.append(shape("text", name, x=x, y=y + 5, font_size=15, fill=ink))
    return card(845, 304, shapes, f"The parser's state machine, in the state {state}")


def _arrow(start: str, end: str, bend: int, taken: bool) -> list[str]:
    # As complex numbers, points can be turned by multiplying.
    tail, tip = complex(*_PLACES[start]), complex(*_PLACES[end])
    via = (tail + tip) / 2 - 1j * bend * _unit(tip - tail)
    tail, back = tail + _RADIUS * _unit(via - tail), _unit(via - tip)
    tip += _RADIUS * back
    head = [tip, tip + back * (11 + 5j), tip + back * (11 - 5j)]
    colour = PALETTE[5] if taken else "#777"
    path = f"M{_point(tail)} Q{_point(via)} {_point(tip + 8 * back)}"
    markers = [marker for marker, to in GEMMA[start].items() if to == end]
    if (start, end) == ("call", "error"):
        label = "cut off, or unreadable"
    elif "<eos>" in markers:
        label = "a stop token"
    else:
        label = visible(markers[0]) if markers else "bad call"
    middle = (tail + 2 * via + tip) / 4 - (8j if not bend else 0)
    width = text_width(label, 16)
    x, y = round(middle.real), round(middle.imag)
    if _PLACES[start][0] == _PLACES[end][0] and not bend:  # beside an upright arrow, not on it
        x, y = x + (width // 2 + 10) * (-1 if x < 200 else 1), y + 6
    return [
        shape("path", d=path, fill="none", stroke=colour, stroke_width=4 if taken else 1.5),
        shape("polygon", points=" ".join(map(_point, head)), fill=colour),
        shape("rect", x=x - width // 2 - 2, y=y - 9, width=width + 4, height=18, fill="white"),
        shape("text", label, x=x, y=y + 5, font_size=16, font_weight=700 if taken else 400),
    ]


def _unit(vector: complex) -> complex:
    return vector / abs(vector)


def _point(place: complex) -> str:
    return f"{place.real:.0f},{place.imag:.0f}"


def parser_stepper(tok: Tokenizer, reply: str, step: int = 0) -> Panel:
    """A reply to edit, and a slider through its tokens. The last step is the end of the stream."""
    wide = {"layout": {"width": "98%"}}
    box = ipywidgets.Textarea(reply, description="Reply", rows=2, **wide)
    slider = ipywidgets.IntSlider(description="Step", **wide)

    @functools.lru_cache(maxsize=1)
    def tokens_of(reply: str) -> list[Token]:
        return list(tok.tokenize(reply, allow_special=True))

    def draw(reply: str, step: int) -> Html:
        slider.max = len(tokens_of(reply)) + 1
        return _after(tok, tokens_of(reply), min(step, slider.max))

    slider.max, slider.value = len(tokens_of(reply)) + 1, step
    return Panel(draw, {"reply": box, "step": slider})


def _after(tok: Tokenizer, tokens: list[Token], step: int) -> Html:
    """All that the parser knows after this many steps."""
    parser = ReplyParser("gemma-4", tok)
    states, outcome = ["text"], ""
    events: list[Event] = []
    try:
        for token in tokens[:step]:
            events += parser.push(token.id)
            states.append(parser.state)
        if step > len(tokens):
            outcome = tag("div", tag("b", "The stream has ended: "), _code(parser.finish()))
            states.append(parser.state)
    except UnreadableReply as error:
        outcome = note(tag("b", "The parser cannot read this reply. "), str(error))
        states.append("error")
    read = len(states) - 1
    chips = []
    for at in range(max(0, read - BEHIND), min(read + AHEAD, len(tokens))):
        state = states[at + 1] if at < read else "unread"
        colour = list(GEMMA).index(state) if state in GEMMA else 6
        chips.append(chip(tokens[at].bytes, state, colour, tokens[at].special))
    done = min(read, BEHIND)
    so_far = {kind: [e.value for e in events if e.kind == kind] for kind in ("text", "thought")}
    found = {kind.capitalize(): "".join(parts) for kind, parts in so_far.items()}
    calls = {"Calls": [event.value["function"] for event in events if event.kind == "call"]}
    rows = [tag("div", tag("b", f"{name}: "), _code(it)) for name, it in (found | calls).items()]
    ended = step > len(tokens) and read > len(tokens)  # no token, so no arrow
    machine = state_machine(states[-1], states[-2] if read and not ended else None)
    label = tag("small", f"A scripted reply: no model is running. Tokens: {tok.name}.")
    return stack(
        tag("div", *chips[:done], tag("span", *chips[done:], style="opacity:.45")),
        tag(
            "div",
            tag("div", machine, style="flex:2.6 1 36em;max-width:60em"),
            tag(
                "div", outcome or stack(*rows), label, style="flex:1 1 14em;overflow-wrap:anywhere"
            ),
            style="display:flex;flex-wrap:wrap;gap:8px",
        ),
    )


def _code(value: Any) -> Html:
    return tag("code", json.dumps(value, ensure_ascii=False), style="white-space:pre-wrap")
