"""The dissector as a widget: edit a conversation, paste one, or hold one with Ollama."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import ipywidgets

from tokenlab import browser, chat
from tokenlab.chat.dissection.dissecting import OtherVocabulary
from tokenlab.chat.dissection.script import (
    Exchange,
    Session,
    read_script,
    write_question,
    write_reply,
)
from tokenlab.chat.ollama_server import reach_from_a_page
from tokenlab.chat.replies import Event
from tokenlab.errors import TokenlabError
from tokenlab.pipeline.tokenizer import Tokenizer
from tokenlab.sources import store
from tokenlab.sources.catalog import CATALOG
from tokenlab.sources.messages import Message, assistant_message
from tokenlab.sources.models import load
from tokenlab.views.conversations import dissect, reply_line
from tokenlab.views.host_box import OLLAMA_ADVICE, HostBox
from tokenlab.views.kit import Html, note, stack, tag
from tokenlab.views.kit.panels import Panel, explained, make_control

EDIT, PASTE, ASK = MODES = "Edit a conversation", "Paste", "Ask Ollama"
CONVERSATION = "system: 你是一个猫娘\nuser: 你是谁"

_SHOWN = {
    EDIT: {"mode", "tokenizer", "conversation", "thinking"},
    PASTE: {"mode", "tokenizer", "pasted"},
    ASK: {"mode", "conversation", "next_message", "thinking", "host", "model", "limit"},
}
_NO_CONTENT = {"role": "user", "content": ""}
_TEXT_BOXES = ("conversation", "pasted", "next_message")
_HELP = {
    EDIT: "Labels: system: · user: · assistant: · thought: · tool: f(x) What it does "
    '· call: f(x="…") · result: · and [image], [audio] or [video] '
    "in a user's line. JSON works too.",
    PASTE: "Paste a list of ids, a prompt with its control tokens, or a whole reply from Ollama.",
    ASK: "Running this cell again erases the conversation. To keep it, copy it first.",
}
_ADVICE = OLLAMA_ADVICE | {
    "messages": "Change the Conversation box, or choose another Tokenizer.",
    "chat_template": "Choose another Tokenizer.",
    "tok": "",
}
# A long conversation scrolls inside its box, so that the tokens stay on the screen.
_STYLE = """<style>
.tokenlab-dissector.tokenlab-widget textarea {max-height:6.6em}
.tokenlab-dissector .tokenlab-mode {display:flex}
.tokenlab-dissector .widget-toggle-button {width:auto}
</style>"""


def dissector(
    tok: Tokenizer | Sequence[Tokenizer],
    conversation: str = CONVERSATION,
    pasted: str = "",
    thinking: bool = False,
    ollama: bool = False,
    model: str = "gemma4:e4b",
    host: str = "",
) -> Panel:
    """Several tokenizers make a menu. It opens at `pasted` or `ollama` if either is given."""
    tokenizers: list[Any] = list(tok) if isinstance(tok, list | tuple) else [tok]
    if not tokenizers or not all(isinstance(each, Tokenizer) for each in tokenizers):
        raise TokenlabError("Give a tokenizer or a list of them, such as tl.load('gemma-4').")
    mode = EDIT
    if ollama:
        mode = ASK
    elif pasted:
        mode = PASTE
    controls = {
        "mode": ipywidgets.ToggleButtons(options=MODES, value=mode, description="Source"),
        "tokenizer": ipywidgets.Dropdown(
            options=[(each.name, each) for each in tokenizers], layout={"width": "auto"}
        ),
        "thinking": thinking,
        "host": HostBox(host),
        "model": ipywidgets.Text(model, layout={"width": "15em"}),
        "limit": ipywidgets.BoundedIntText(
            1024, min=1, max=100_000, description="Longest reply", layout={"width": "13em"}
        ),
        "conversation": _text_box(conversation, "user: Hello", rows=4),
        "pasted": _text_box(pasted, "[2, 105, 2364, 107, …]", rows=4),
        "next_message": _text_box("", "You can type here while the model is writing", rows=1),
    }
    return Dissector({name: make_control(name, given) for name, given in controls.items()})


def _text_box(text: str, example: str, rows: int) -> ipywidgets.Textarea:
    return ipywidgets.Textarea(text, rows=rows, placeholder=example, layout={"flex": "1"})


class Dissector(Panel):
    def __init__(self, controls: dict[str, ipywidgets.Widget]) -> None:
        self.button = ipywidgets.Button(
            description="Send", button_style="primary", layout={"width": "6em"}
        )
        self.button.on_click(self.send)
        self._help = ipywidgets.HTML(layout={"width": "98%"})
        self._session = Session()
        self._notice: object = ""  # about the latest Send. It stands above the latest answer
        self._answer: object = "Nothing is sent until you press Send."
        if browser.SITE:
            self._answer = stack(self._answer, note(reach_from_a_page(), " Paste needs no Ollama."))
        # We hide a text box by hiding a frame around it: then the still picture keeps its text.
        self._parts = controls | {
            name: ipywidgets.HBox([controls[name]], layout={"width": "100%"})
            for name in _TEXT_BOXES
        }
        self._parts["next_message"].children += (self.button,)
        super().__init__(dissect, controls)
        style = ipywidgets.HTML(_STYLE, layout={"display": "none"})
        self.children[1].children = [*self._parts.values(), self._help, style]
        for name in controls:
            controls[name].add_class(f"tokenlab-{name}")
        controls["next_message"].unobserve(self.refresh, "value")
        controls["next_message"].observe(lambda _: self._keep_draft(), "value")
        self.add_class("tokenlab-dissector")

    def _keep_draft(self) -> None:
        """Typing changes only the still picture, so nothing is dissected again."""
        self.show(lambda: Html(self.view.value))

    def refresh(self, _change: object = None) -> None:
        mode = self.controls["mode"].value
        for name, part in self._parts.items():
            # Not None, which a browser's Python leaves out of its messages.
            part.layout.display = "flex" if name in _SHOWN[mode] else "none"
        self._help.value = str(tag("small", _HELP[mode]))
        self.show(self._drawn)

    def _values(self) -> dict[str, Any]:
        return {name: control.value for name, control in self.controls.items()}

    def _drawn(self) -> object:
        value = self._values()
        if value["mode"] == ASK:
            return stack(self._notice, self._answer)
        try:
            if value["mode"] == PASTE:
                return self._pasted(value["tokenizer"], value["pasted"])
            messages, tools = read_script(value["conversation"])
            _check_media(value["tokenizer"], messages)
            asks = messages[-1].get("role") != "assistant"
            thinks = value["thinking"]
            return dissect(
                value["tokenizer"], messages, tools or None, asks, enable_thinking=thinks
            )
        except TokenlabError as error:
            return note(explained(error, _ADVICE))

    def _pasted(self, chosen: Tokenizer, text: str) -> Html:
        try:
            return dissect(chosen, text)
        except OtherVocabulary as error:
            model = error.model
        for tok in self._vocabularies_for(model):
            with suppress(OtherVocabulary):
                why = f"These ids do not fit {chosen.name}, so they are read with {tok.name}."
                return stack(note(why), dissect(tok, text))
        return note(
            f"These ids do not fit {chosen.name}, and the vocabulary of {model or 'their model'} "
            "is not here. If your Ollama has that model, choose Ask Ollama, type its name in the "
            "Model box, and press Send once. Then choose Paste again."
        )

    def _vocabularies_for(self, model: str) -> Iterator[Tokenizer]:
        """Those that may be the model's, likeliest first. No server is asked for one."""
        if model in self._session.vocabularies:
            yield self._session.vocabularies[model]
        yield from (tok for _, tok in self.controls["tokenizer"].options)
        letters = re.sub(r"[-_]", "", model.lower())  # Ollama's gemma4:e4b is our gemma-4
        alike = [name for name in CATALOG if name.replace("-", "") in letters]
        for name in [*filter(store.is_present, alike), f"ollama:{model}"]:
            with suppress(TokenlabError):
                yield load(name)

    def send(self, _button: object = None) -> None:
        """The only place where Ollama is contacted. A failure leaves the last answer in view."""
        # The kernel hears no key while it waits, so text typed into a box that we then write to
        # would be lost. Hence the box for the next message, and the lock on the conversation.
        box, heard = self.controls["conversation"], _Heard()
        self.button.disabled = box.disabled = True
        try:
            box.value = write_question(box.value, self.controls["next_message"].value)
            self.controls["next_message"].value = ""
            exchange = self._ask(heard)
            heard = _Heard()  # the reply is whole, so nothing below can leave a part of it
            box.value = exchange.script
            self._notice, self._answer = "", self._drawn_reply(exchange)
        except TokenlabError as error:
            self._keep_part(heard, explained(error, _ADVICE))
        except KeyboardInterrupt:
            self._keep_part(heard, "You stopped the reply.")
        finally:
            self.button.disabled = box.disabled = False
            self.refresh()

    def _keep_part(self, heard: "_Heard", why: Html | str) -> None:
        """The reply ended early. What had arrived goes into the conversation."""
        box, part = self.controls["conversation"], heard.message()
        outcome = ""
        if part["content"] or part["tool_calls"]:
            box.value = write_reply(box.value, part)
            outcome = " The part that arrived is now in the Conversation box."
        self._notice = stack(note(why, outcome), heard.as_words())

    def _ask(self, heard: "_Heard") -> Exchange:
        value = self._values()
        model, host = value["model"], self.controls["host"].address
        way_out = "restart the kernel" if browser.SITE else "interrupt the kernel (■)"
        drawn_at = 0.0

        def listen(event: Event) -> None:
            nonlocal drawn_at
            heard.append(event)
            if time.monotonic() - drawn_at > 0.2:  # a redraw for each token would lag behind
                writing = note(f"{model} is writing… To stop it, {way_out}.")
                self.show(lambda: stack(writing, heard.as_words(last=2000)))
                drawn_at = time.monotonic()

        self.show(lambda: note(f"Waiting for {model}. To stop, {way_out}."))
        return self._session.send(
            value["conversation"], host, model, value["thinking"], value["limit"], listen
        )

    def _drawn_reply(self, exchange: Exchange) -> Html:
        reply = exchange.reply
        if exchange.vocabulary:
            return dissect(exchange.vocabulary, reply)
        if "message" not in reply.raw:
            why = "We cannot show the tokens, but the conversation can continue. "
            return stack(
                note(why, explained(exchange.why_not, _ADVICE) if exchange.why_not else ""),
                reply_line(reply.raw, ""),
                _as_words(reply.message["reasoning"], reply.text),
            )
        why = (
            "This conversation has tools, or an earlier part that was edited, stopped or pasted. "
            "So it was sent to /api/chat. To see Ollama's own ids, start a new conversation."
        )
        return stack(note(why), dissect(self.controls["tokenizer"].value, reply))


def _check_media(tok: Tokenizer, messages: list[dict[str, Any]]) -> None:
    """A template for text alone may fail on an image, or silently drop the whole message."""
    lists = [m["content"] for m in messages if isinstance(m.get("content"), list)]
    kinds = [part.get("type") for parts in lists for part in parts if isinstance(part, dict)]
    for kind in (kind for kind in ("image", "audio", "video") if kind in kinds):
        with suppress(TokenlabError):
            probe = [{"role": "user", "content": [{"type": kind}]}]
            if set(chat.encode(tok, probe)) - set(chat.encode(tok, [_NO_CONTENT])):
                continue
        raise TokenlabError(
            f"The chat template of {tok.name} takes no {kind}. Remove [{kind}] from the "
            "Conversation box, or choose another Tokenizer."
        )


class _Heard(list[Event]):
    """The events of a reply that is still arriving."""

    def message(self) -> Message:
        text, thought, calls = (
            [event.value for event in self if event.kind == kind]
            for kind in ("text", "thought", "call")
        )
        return assistant_message("".join(text), "".join(thought), calls)

    def as_words(self, last: int = 0) -> Html | str:
        so_far = self.message()
        return _as_words(so_far["reasoning"][-last:], so_far["content"][-last:]) if self else ""


def _as_words(thought: str, text: str) -> Html:
    thinking = tag("div", tag("i", f"Thought: {thought}")) if thought else ""
    return tag("div", thinking, text, style="white-space:pre-wrap")
