"""Turn a model's reply into text, thoughts and calls, while it is still arriving.

Each model family's syntax is the table of a state machine: in this state, this marker leads to that
state. Whatever a state does not list is its content, so a marker inside a string closes nothing.
"""

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, NoReturn

from tokenlab.chat.arguments import read_gemma_call, read_qwen_call
from tokenlab.errors import TokenlabError, checked_text
from tokenlab.pipeline.added import any_of
from tokenlab.pipeline.tokenizer import Tokenizer
from tokenlab.sources.messages import assistant_message, tool_call

Table = dict[str, dict[str, str]]

_GEMMA_STOPS = ("<turn|>", "<|tool_response>", "<eos>", "<pad>")
_QWEN_STOPS = ("<|im_end|>", "<|endoftext|>")

GEMMA: Table = {
    "text": {
        "<|channel>": "channel",
        "<channel|>": "text",  # the prompt opened the thought, so the reply only closes it
        "<|tool_call>": "call",
        "<tool_call|>": "error",
        **dict.fromkeys(_GEMMA_STOPS, "done"),
    },
    "channel": {  # its name, `thought`, fills the first line
        "\n": "thought",
        "<channel|>": "text",
        "<|tool_call>": "draft",
        **dict.fromkeys(_GEMMA_STOPS, "done"),
    },
    "thought": {
        "<channel|>": "text",
        "<|tool_call>": "draft",
        **dict.fromkeys(_GEMMA_STOPS, "done"),
    },
    # A call inside a thought is only thinking, provided that the thought gets closed.
    "draft": {"<channel|>": "text", **dict.fromkeys(_GEMMA_STOPS, "error")},
    "call": {
        '<|"|>': "string",
        "<tool_call|>": "text",
        **dict.fromkeys(("<|tool_call>", *_GEMMA_STOPS), "error"),
    },
    "string": {'<|"|>': "call"},
    "done": dict.fromkeys(_GEMMA_STOPS, "done"),
}

QWEN: Table = {
    "text": {
        "<think>": "thought",
        "</think>": "text",
        "<tool_call>": "call",
        "</tool_call>": "error",
        **dict.fromkeys(_QWEN_STOPS, "done"),
    },
    "thought": {"</think>": "text", "<tool_call>": "draft", **dict.fromkeys(_QWEN_STOPS, "done")},
    "draft": {"</think>": "text", **dict.fromkeys(_QWEN_STOPS, "error")},
    "call": {
        '"': "string",
        "</tool_call>": "text",
        **dict.fromkeys(("<tool_call>", *_QWEN_STOPS), "error"),
    },
    # JSON's quote is an ordinary character, so it needs escapes. Gemma's has a token of its own.
    "string": {'"': "call", '\\"': "string", "\\\\": "string"},
    "done": dict.fromkeys(_QWEN_STOPS, "done"),
}

TRANSITIONS: dict[str, Table] = {"gemma-4": GEMMA, "qwen": QWEN}


def is_control(marker: str) -> bool:
    """Whether a marker is a token of its own. The others are ordinary characters."""
    return marker.startswith("<")


class UnreadableReply(TokenlabError):
    """The model broke its own syntax. `reply` is what it wrote, as far as that is known."""

    reply = ""


class Event(NamedTuple):
    kind: str  # text, thought or call
    value: Any  # a piece of text, or a whole call


class ReplyParser:
    """Push chunks or ids, watch `state` move through `table`, and `finish` for the message."""

    def __init__(
        self, dialect: str = "gemma-4", tok: Tokenizer | None = None, thinking: bool = False
    ) -> None:
        if not isinstance(dialect, str) or dialect not in TRANSITIONS:
            raise TokenlabError(f"There is no dialect {dialect!r:.80}.", "Use 'gemma-4' or 'qwen'.")
        self.dialect, self.table = dialect, TRANSITIONS[dialect]
        self.state = "thought" if thinking else "text"  # a prompt can end inside a thought
        self._scanner = Scanner(self.table, lambda: self.state, tok)
        self._events: list[Event] = []
        self._calls: list[dict[str, Any]] = []
        self._parts: list[list[str]] = [[]]  # the open call or channel name, cut at its markers
        self._has_thought = thinking

    @property
    def held(self) -> str:
        """The end of the text so far, kept back because it may be the start of a marker."""
        return self._scanner.held

    def push(self, item: str | int) -> list[Event]:
        """Take a chunk of text or one id, and return what that completes."""
        self._check_unbroken()
        known, scanner = len(self._events), self._scanner
        for text, is_marker in scanner.text(item) if isinstance(item, str) else scanner.token(item):
            if is_marker:
                self._move(text)
            elif text:
                self._keep(text)
        return self._events[known:]

    def finish(self) -> dict[str, Any]:
        """The whole reply as an assistant's message."""
        self._check_unbroken()
        self._keep(self._scanner.rest())
        if self.state in ("call", "string", "draft"):
            self._fail(self._unclosed())
        if self.state == "channel":
            self._end_channel_name("")
        content, reasoning = (
            "".join(event.value for event in self._events if event.kind == kind).strip()
            for kind in ("text", "thought")
        )
        self.state = "done"
        return assistant_message(content, reasoning, self._calls)

    def _keep(self, text: str) -> None:
        """Anything but a marker belongs to the current state."""
        if self.state == "text":
            self._events.append(Event("text", text))
        elif self.state in ("thought", "draft"):
            self._events.append(Event("thought", text))
        elif self.state != "done":
            self._parts[-1].append(text)
        elif text.strip():
            self._fail(f"The reply goes on after its stop token, with {text[:40]!r}. End it there")

    def _move(self, marker: str) -> None:
        """Follow one arrow of the table, and do what belongs to it."""
        new = self.table[self.state][marker]
        if self.state == "channel":
            self._end_channel_name(marker if new == "thought" else "")
        match self.state, new:
            case "text", "error":
                self._fail(f"{marker} closes a call that was never opened. Write the call again")
            case _, "error":
                self._fail(self._unclosed())
            case "text", "call" | "channel":
                self._parts = [[]]
            case "call", "text":
                self._end_call()
            case ("call", "string") | ("string", _):
                self._parts.append([])
                if self.dialect == "qwen":
                    self._keep(marker)  # its quotes and escapes are part of the JSON
            case _, "draft":
                self._events.append(Event("thought", marker))
            case "text", "text" if self._has_thought:
                self._keep(marker)
            case "text", "text" if self._calls:  # they may have been only thinking
                self._fail(f"A call stands before {marker}. Close the thought, then call")
            case "text", "text":  # the prompt opened a thought, and all so far was its end
                self._events = [Event("thought", event.value) for event in self._events]
                self._has_thought = True
        self.state = new
        if new in ("channel", "thought"):
            self._has_thought = True

    def _end_channel_name(self, line_end: str) -> None:
        if (name := "".join(self._parts[0])).strip() != "thought":
            self._events.append(Event("thought", name + line_end))

    def _end_call(self) -> None:
        parts = ["".join(part) for part in self._parts]
        number = len(self._calls) + 1
        try:
            name, arguments = (
                read_qwen_call("".join(parts)) if self.dialect == "qwen" else read_gemma_call(parts)
            )
        except ValueError as error:
            self._fail(f"Call {number} cannot be read: {error}. Write the call again")
        self._calls.append(tool_call(f"call_{number}", name, arguments))
        self._events.append(Event("call", self._calls[-1]))

    def _unclosed(self) -> str:
        if self.state == "draft":
            return "A call stands in a thought that is never closed. Close the thought, then call"
        where = "inside a string" if self.state == "string" else "before its closing marker"
        return f"Call {len(self._calls) + 1} is cut off {where}. Write the whole call"

    def _fail(self, reason: str) -> NoReturn:
        is_in_call = self.dialect == "qwen" and self.state in ("call", "string")
        if is_in_call and "".join(self._parts[0]).lstrip().startswith("<function="):
            reason = (  # whatever else seems wrong, such as a lone quote, follows from this
                f"Call {len(self._calls) + 1} is in the XML form of Qwen3-Coder and Qwen3.5, "
                '<function=NAME>, which we do not read. Write {"name": "NAME", "arguments": {...}}'
            )
        self.state = "error"
        raise UnreadableReply(f"{reason}.") from None

    def _check_unbroken(self) -> None:
        if self.state == "error":
            raise UnreadableReply("This reply has already failed.", "Start a new ReplyParser.")


def parse(
    reply: str | Iterable[int], dialect: str = "gemma-4", tok: Tokenizer | None = None
) -> dict[str, Any]:
    """A whole reply, as text or as ids of `tok`, as an assistant's message."""
    parser = ReplyParser(dialect, None if isinstance(reply, str) else tok)
    is_ids = isinstance(reply, Iterable) and not isinstance(reply, str | bytes | dict)
    items: list[Any] = list(reply) if is_ids else [checked_text(reply, "The reply")]
    try:
        for item in items:
            parser.push(item)
        return parser.finish()
    except UnreadableReply as error:
        error.reply = tok.decode(items) if tok and is_ids else "".join(items)
        raise


Piece = tuple[str, bool]  # some text, and whether it is a marker


class Scanner:
    """Finds markers in text or ids. After each it asks for the state, which says what is next."""

    def __init__(self, table: Table, state: Callable[[], str], tok: Tokenizer | None) -> None:
        self.held = ""  # it may be the start of a marker; the next chunk will tell
        self._table, self._state = table, state
        self._decoder = tok.stream() if tok else None
        self._controls = _control_ids(table, tok) if tok else {}

    def text(self, chunk: str, controls: bool = True) -> Iterator[Piece]:
        text, place, self.held = self.held + chunk, 0, ""
        while True:
            markers = tuple(m for m in self._table[self._state()] if controls or not is_control(m))
            if not (match := _finder(markers).search(text, place)):
                break
            yield text[place : match.start()], False
            yield match[0], True
            place = match.end()
        starts = [m[:n] for m in markers for n in range(1, len(m)) if text.endswith(m[:n], place)]
        self.held = max(starts, key=len, default="")
        yield text[place : len(text) - len(self.held)], False

    def token(self, token_id: int) -> Iterator[Piece]:
        if self._decoder is None:
            raise TokenlabError("To parse ids, give the tokenizer that made them, as tok=.")
        text = self._decoder.push(token_id)
        if control := self._controls.get(token_id):
            yield self.held + text.removesuffix(control), False
            self.held = ""
            yield control, control in self._table[self._state()]
        else:  # ordinary tokens may spell a control token, but they are not it
            yield from self.text(text, controls=False)

    def rest(self) -> str:
        rest, self.held = self.held, ""
        return rest + (self._decoder.finish() if self._decoder else "")


@functools.cache
def _finder(markers: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile(any_of(markers))


def _control_ids(table: Table, tok: Tokenizer) -> dict[int, str]:
    markers = {marker for row in table.values() for marker in row if is_control(marker)}
    controls = {token.id: token.content for token in tok.added if token.content in markers}
    if missing := sorted(markers - set(controls.values())):
        raise TokenlabError(
            f"{tok.name} has no token {missing[0]}, so its ids are not in this dialect.",
            "Choose another dialect, or decode the ids and parse the text.",
        )
    return controls
