"""Talk to a model that Ollama serves."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from tokenlab import browser
from tokenlab.chat.ollama_server import answers, cut_off, not_ollama, server_url, shown
from tokenlab.chat.replies import Event
from tokenlab.chat.tools import Model, Tool, declaration_of
from tokenlab.errors import TokenlabError, Unavailable, checked_number, checked_text
from tokenlab.pipeline.tokenizer import Tokenizer
from tokenlab.sources.connections import is_this_machine
from tokenlab.sources.messages import (
    Message,
    assistant_message,
    checked_list,
    tidy_calls,
    tidy_message,
    tool_call,
)

Listener = Callable[[Event], object]


@dataclass(frozen=True, repr=False)
class OllamaReply:
    """A finished reply. `raw` is Ollama's JSON, as it would have come without streaming."""

    raw: dict[str, Any]

    def __repr__(self) -> str:
        return f"<Reply of {self.raw.get('model')}, {self.reply_tokens} tokens: {self.text[:60]!r}>"

    @property
    def text(self) -> str:
        return self.message["content"]

    @property
    def message(self) -> dict[str, Any]:
        """The same dict that `parse` gives."""
        said = self.raw.get("message", self.raw)
        calls = [
            tool_call(f"call_{number}", call["function"]["name"], call["function"]["arguments"])
            for number, call in enumerate(tidy_calls(said, "Ollama's message"), start=1)
        ]
        content = said.get("content") or said.get("response") or ""
        return assistant_message(content, said.get("thinking") or "", calls)

    @property
    def context(self) -> list[int]:
        """The ids of the whole conversation. Only `generate` gives them, and not with `raw`."""
        return self.raw.get("context") or []

    @property
    def done_reason(self) -> str:
        """`stop` if the model ended its turn, `length` if it ran out of tokens."""
        return self.raw.get("done_reason", "")

    @property
    def prompt_tokens(self) -> int:
        return self.raw.get("prompt_eval_count", 0)

    @property
    def reply_tokens(self) -> int:
        return self.raw.get("eval_count", 0)

    @property
    def seconds(self) -> dict[str, float]:
        """Where the time went. Ollama counts in nanoseconds."""
        names = {"load": "load", "prompt": "prompt_eval", "reply": "eval", "total": "total"}
        return {ours: self.raw.get(f"{its}_duration", 0) / 1e9 for ours, its in names.items()}


class Ollama:
    """A client. Making one contacts nothing; `timeout` is the longest silence, in seconds."""

    def __init__(self, host: str | None = None, timeout: float = 120) -> None:
        if not isinstance(timeout, int | float) or not 0 < timeout <= 86_400:
            raise TokenlabError(f"timeout must be seconds, up to a day's, not {timeout!r:.80}.")
        self._url = server_url(host or os.environ.get("OLLAMA_HOST", ""))
        self._vocabularies: dict[str, Tokenizer] = {}
        self.host, self.timeout = shown(self._url), timeout

    def __repr__(self) -> str:
        return f"<Ollama at {self.host}>"

    def models(self) -> list[str]:
        """The names of the models that have been pulled."""
        match self._ask("api/tags", None):
            case {"models": None}:
                return []
            case {"models": [*models]} if all(isinstance(m, dict) and "name" in m for m in models):
                return sorted(model["name"] for model in models)
        raise not_ollama(self._url, "no list of models")

    def generate(
        self,
        model: str,
        prompt: str,
        system: str | None = None,
        context: Iterable[int] | None = None,
        think: bool | str | None = None,
        raw: bool = False,
        options: dict[str, Any] | None = None,
        on_event: Listener | None = None,
    ) -> OllamaReply:
        """One turn. Pass the last reply's `context` to go on; `raw` skips Ollama's template."""
        if context is not None:
            context = [checked_number(token_id, "An id in the context") for token_id in context]
        body = {"prompt": checked_text(prompt, "The prompt"), "system": system, "context": context}
        settings = {"model": model, "think": think, "raw": raw, "options": options}
        return self._stream("api/generate", body | settings, on_event)

    def chat(
        self,
        model: str,
        messages: list[Message],
        tools: Iterable[dict[str, Any] | Tool | Callable[..., Any]] | None = None,
        think: bool | str | None = None,
        options: dict[str, Any] | None = None,
        on_event: Listener | None = None,
    ) -> OllamaReply:
        """The next message. Ollama applies the template and parses the calls itself."""
        declarations = list(map(declaration_of, tools or []))
        body = {"messages": list(_for_ollama(messages)), "tools": declarations or None}
        settings = {"model": model, "think": think, "options": options}
        return self._stream("api/chat", body | settings, on_event)

    def as_model(self, model: str, **settings: Any) -> Model:
        """What `run_tools` takes as its model. The settings are those of `chat`."""

        def reply(messages: list[Message], tools: list[dict[str, Any]]) -> Message:
            answer = self.chat(model, messages, tools, **settings)
            if answer.done_reason == "length":  # half a call would pass for the final answer
                raise TokenlabError(
                    f"{model} ran out of tokens in mid-reply, after {answer.reply_tokens}.",
                    "Raise num_predict or num_ctx in options=.",
                    setting="options",
                )
            return answer.message

        return reply

    def vocabulary(self, model: str) -> Tokenizer:
        """The model's own vocabulary, to decode a `context` with."""
        if model not in self._vocabularies:
            self._vocabularies[model] = self._find_vocabulary(model)
        return self._vocabularies[model]

    def _find_vocabulary(self, model: str) -> Tokenizer:
        from tokenlab.formats.gguf import vocabulary_for_decoding
        from tokenlab.sources.models import load

        metadata = self._ask("api/show", {"model": model, "verbose": True}).get("model_info")
        if isinstance(metadata, dict) and metadata.get("tokenizer.ggml.tokens"):
            return vocabulary_for_decoding(metadata, f"ollama:{model}")
        unsent = f"Ollama did not send the vocabulary of {model}"  # it has none for MLX's models
        # A model of that name on this disk may be another one.
        if browser.SITE or not is_this_machine(self._url):
            raise Unavailable(
                f"{unsent}, and we cannot read its files from here.",
                "Load the model's tokenizer with tl.load, from its hub repository.",
                setting="tok",
            )
        try:
            return load(f"ollama:{model}")
        except TokenlabError as error:
            cause = f"{unsent}, and its files gave none."
            raise Unavailable(cause, str(error), setting="tok") from None

    def _ask(self, path: str, body: dict[str, Any] | None) -> dict[str, Any]:
        for answer in answers(self._url, path, body, self.timeout):
            return answer
        raise cut_off(self._url)

    def _stream(self, path: str, body: dict[str, Any], on_event: Listener | None) -> OllamaReply:
        """Always streamed, so that a long reply is not mistaken for a silent server."""
        body = {key: value for key, value in body.items() if value is not None} | {"stream": True}
        lines, calls = [], 0
        with closing(answers(self._url, path, body, self.timeout)) as arriving:
            for line in arriving:
                for event in self._events(line, calls):
                    if event.kind == "call":
                        calls += 1
                    if on_event:
                        on_event(event)
                lines.append(line)
                if line["done"]:
                    return OllamaReply(whole_reply(lines))
        raise cut_off(self._url)

    def _events(self, line: dict[str, Any], calls_before: int) -> list[Event]:
        try:
            message = OllamaReply(line).message
            if "done" not in line or not isinstance(message["content"] + message["reasoning"], str):
                raise TypeError
        except (TokenlabError, TypeError, AttributeError):
            raise not_ollama(self._url, "JSON of another kind") from None
        events = [Event("thought", message["reasoning"]), Event("text", message["content"])]
        for number, call in enumerate(message["tool_calls"], start=calls_before + 1):
            events.append(Event("call", call | {"id": f"call_{number}"}))
        return [event for event in events if event.value]


def whole_reply(lines: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Streamed lines as one reply. The last has the ids and the counts, and gets all the text."""
    said = [OllamaReply(line).message for line in lines]
    text, thinking = ("".join(part[key] for part in said) for key in ("content", "reasoning"))
    calls = [call for part in said for call in part["tool_calls"]]
    calls = [call | {"id": f"call_{number}"} for number, call in enumerate(calls, start=1)]
    extras = {key: value for key, value in [("thinking", thinking), ("tool_calls", calls)] if value}
    if "message" not in lines[-1]:
        return lines[-1] | {"response": text} | extras
    return lines[-1] | {"message": {"role": "assistant", "content": text} | extras}


def _for_ollama(messages: Sequence[Message]) -> Iterator[dict[str, Any]]:
    names: dict[Any, str] = {}  # Ollama ties a result to its call by the tool's name
    for number, given in enumerate(checked_list(messages), start=1):
        place = f"Message {number}"
        message = tidy_message(given, place)
        new = {"role": message["role"], "content": _text(message.get("content", ""), place)}
        if message.get("reasoning"):
            new["thinking"] = message["reasoning"]
        if "images" in message:
            new["images"] = message["images"]
        for call in tidy_calls(message, place):
            function = {key: call["function"][key] for key in ("name", "arguments")}
            names[call.get("id")] = function["name"]
            new.setdefault("tool_calls", []).append(
                {"id": call.get("id", ""), "function": function}
            )
        if message["role"] == "tool":
            new["tool_call_id"] = message.get("tool_call_id", "")
            new["tool_name"] = names.get(new["tool_call_id"]) or message.get("name", "")
        yield new


def _text(content: Any, place: str) -> str:
    match content:
        case str():
            return content
        case list() if all(isinstance(part, dict) and "type" in part for part in content):
            others = [part["type"] for part in content if part["type"] != "text"]
            if not others:
                return "".join(
                    checked_text(part.get("text"), f"A part of {place}") for part in content
                )
            cause = f"it has an {others[0]!r:.40} part, and Ollama takes base64 under 'images'"
        case _:
            cause = f"its content is a {type(content).__name__}"
    raise TokenlabError(f"{place} cannot go to Ollama: {cause}.", "Give text as its content.")
