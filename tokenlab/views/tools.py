"""The agent loop: its transcript, with the reader or a real model giving the replies."""

import functools
import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import ipywidgets

from tokenlab import browser
from tokenlab.chat.ollama import Ollama
from tokenlab.chat.ollama_server import reach_from_a_page
from tokenlab.chat.tools import ScriptedModel, StepLimit, Tool, run_tools, tools_by_name
from tokenlab.errors import TokenlabError
from tokenlab.sources.messages import Message
from tokenlab.views.host_box import OLLAMA_ADVICE, HostBox
from tokenlab.views.kit import Html, note, stack, tag, tint
from tokenlab.views.kit.panels import Panel, explained, live
from tokenlab.views.kit.tables import table

MOST_STEPS = 8  # replies of a real model in one loop
_ADVICE = OLLAMA_ADVICE | {"options": "Change the Question, or type another name in the Model box."}


def transcript(messages: Sequence[Message], model: str) -> Html:
    """Who said, called and returned what. `model` names the replies' source, such as "script"."""
    rows = []
    for message in messages:
        role, content = message["role"], message.get("content") or ""
        if role == "assistant":
            if message.get("reasoning"):
                rows.append(_row(f"Model ({model})", "thinks", message["reasoning"], 3))
            if content or not message.get("tool_calls"):
                rows.append(_row(f"Model ({model})", "says", content, 0))
            for call in message.get("tool_calls") or []:
                name, arguments = call["function"]["name"], call["function"]["arguments"]
                written = f"{name} {json.dumps(arguments, ensure_ascii=False)}"
                rows.append(_row(f"Model ({model})", f"writes {call['id']}", written, 0))
        elif role == "tool":
            failed = content.startswith('{"error":')
            deed = f"{'fails' if failed else 'answers'} {message['tool_call_id']}"
            rows.append(_row("Our code", deed, content, 5 if failed else 2))
        elif content.startswith('{"error":'):  # the loop's complaint travels in a user's turn
            rows.append(_row("Our code", "reports an error", content, 5))
        else:
            rows.append(_row(role.capitalize(), "says", content, 6))
    return tag("div", table(rows), **{"class": "transcript"})  # on a phone, the site stacks it


def _row(who: str, deed: str, text: str, colour: int) -> list[Html]:
    box = f"background:{tint(colour, 0.2)};padding:2px 8px;border-radius:4px;white-space:pre-wrap"
    return [
        tag("b", who, style="white-space:nowrap"),
        tag("span", deed, style="white-space:nowrap"),
        tag("div", text or "(nothing)", style=f"{box};overflow-wrap:anywhere"),
    ]


@dataclass(frozen=True)
class _RemembersResults(Tool):
    """A widget is drawn again after each key. A tool may have effects, so each call runs once."""

    results: dict[tuple[str, int], str] = field(default_factory=dict)
    asked: Counter[str] = field(default_factory=Counter)  # in this drawing

    def run(self, arguments: Any) -> str:
        written = json.dumps(arguments, sort_keys=True)
        self.asked[written] += 1
        call = written, self.asked[written]  # a script that has a call twice means it twice
        if call not in self.results:
            self.results[call] = super().run(arguments)
        return self.results[call]


def you_are_the_model(tools: Sequence[Callable[..., Any]], question: str, replies: str) -> Panel:
    """Runs the loop with these tools on the reader's replies. A line `---` separates two."""

    @functools.cache  # at the first drawing, so that a bad tool's error shows in the widget
    def declared() -> list[_RemembersResults]:
        return [_RemembersResults(**vars(tool)) for tool in tools_by_name(tools).values()]

    def draw(replies: str, max_steps: int) -> Html:
        # A reply can have many lines: a thought always has two.
        parts = re.split(r"(?m)^[ \t]*-{3,}[ \t]*$", replies)
        script = [part.strip() for part in parts if part.strip()]
        asked: list[Message] = [{"role": "user", "content": question}]
        for tool in declared():
            tool.asked.clear()
        ending = ""
        try:
            messages = run_tools(ScriptedModel(*script), asked, declared(), max_steps=max_steps)
            if unused := len(script) - sum(message["role"] == "assistant" for message in messages):
                ending = f"A reply with no call ends the loop. Replies not used: {unused}."
        except StepLimit as limit:
            messages = limit.messages
            ending = f"The loop stopped with no answer, because Max steps is {max_steps}."
        except TokenlabError as error:
            if not (messages := getattr(error, "messages", [])):
                raise
            ending = "The loop needs another reply. In Replies, add a line --- and then the reply."
        return stack(transcript(messages, "your script"), note(ending) if ending else "")

    return live(draw, replies=replies, max_steps=(range(1, 9), 4))


class OllamaAgent(Panel):
    """Runs the loop with these tools on a real model. Only the button sends anything."""

    def __init__(self, tools: Sequence[Callable[..., Any]], question: str) -> None:
        self.tools = tools
        self.latest: object = "Nothing has been sent. Press the button to ask your own Ollama."
        if browser.SITE:
            self.latest = stack(self.latest, note(reach_from_a_page()))
        controls = {
            "question": ipywidgets.Textarea(
                question, description="Question", layout={"width": "98%"}
            ),
            "model": ipywidgets.Text("gemma4:e4b", description="Model"),
            "host": HostBox(),
        }
        super().__init__(lambda **_: self.latest, controls)
        self.button = self.add_button("Run on my Ollama", self._run)

    def _run(self) -> None:
        question = self.controls["question"].value.strip()
        name = self.controls["model"].value.strip()
        host = self.controls["host"].address

        def model(messages: list[Message], tools: list[dict[str, Any]]) -> str | Message:
            self.show(lambda: stack(transcript(messages, name), f"Waiting for {name}…"))
            return Ollama(host or None).as_model(name)(messages, tools)

        try:
            if not (question and name):
                raise TokenlabError("Type a question and a model's name, then press the button.")
            asked = [{"role": "user", "content": question}]
            messages = run_tools(model, asked, self.tools, max_steps=MOST_STEPS)
            self.latest = transcript(messages, name)
        except (TokenlabError, KeyboardInterrupt) as error:
            why: Html | str = "You stopped the loop."
            if isinstance(error, StepLimit):
                why = f"The model gave no answer in {MOST_STEPS} replies, so the loop stopped."
            elif isinstance(error, TokenlabError):
                why = explained(error, _ADVICE)
            self.latest = stack(transcript(getattr(error, "messages", []), name), note(why))
