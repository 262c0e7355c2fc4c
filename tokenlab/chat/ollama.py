"""Talk to a model that Ollama serves, and say what to do when that fails."""

import json
import os
import re
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple

import httpx

from tokenlab import browser
from tokenlab.chat.replies import Event
from tokenlab.chat.tools import Model, Tool, declaration_of, plain
from tokenlab.errors import TokenlabError, Unavailable, checked_number, checked_text
from tokenlab.pipeline.tokenizer import Tokenizer
from tokenlab.sources.connections import http_client, is_this_machine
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


# Whatever stands before the last @ may be a password, and whatever follows a ? may be a key.
_ADDRESS = re.compile(r"(\s*[\"']?\w+://)?(.*@)?([^?#]*)(.*)", re.DOTALL)


class Address(NamedTuple):
    """An address as it was typed, right or wrong, in four parts. Any of them may be empty."""

    scheme: str  # http://
    login: str  # name:password@
    place: str  # host:port/path
    query: str  # ?key=value

    @classmethod
    def of(cls, text: str) -> "Address":
        found = _ADDRESS.fullmatch(text)
        assert found  # every text matches
        return cls(*found.groups(default=""))

    def hidden(self) -> "Address":
        """With stars for what may be secret: notebooks are handed in, and shown on projectors."""
        return self._replace(login=self.login and "***@", query=self.query and "?***")


def server_url(host: str) -> httpx.URL:
    """Read an address as Ollama reads OLLAMA_HOST: host, host:port, :port or a URL."""
    address = Address.of(str(host).strip().strip("\"'"))
    cause = f"{''.join(address.hidden())!r:.200} is not an address."
    if re.search("[/?#]", address.login):  # a part of the password would be taken for the host
        cause += " Before the @, / must be written as %2F, ? as %3F and # as %23."
        raise TokenlabError(cause, "Correct host= or OLLAMA_HOST.", setting="host")
    place, _, path = address.place.partition("/")
    if place.count(":") > 1 and "[" not in place:
        place = f"[{place}]"  # a bare IPv6 address
    if not place or place.startswith(":"):
        place = f"127.0.0.1{place}"
    port = place.rpartition("]")[2].partition(":")[2]
    if not address.scheme and not port:
        place = f"{place.removesuffix(':')}:11434"
    try:
        url = httpx.URL(f"{address.scheme or 'http://'}{address.login}{place}/{path}")
        if url.scheme not in ("http", "https") or not 0 <= (url.port or 0) < 65536 or address.query:
            raise ValueError
    except (httpx.InvalidURL, ValueError):
        advice = "Set host= or OLLAMA_HOST to host, host:port or a URL with no ? in it."
        raise TokenlabError(cause, advice, setting="host") from None
    # A server listens on "every address"; a client has to pick one.
    return url.copy_with(host={"0.0.0.0": "127.0.0.1", "::": "::1"}.get(url.host, url.host))


def shown(url: httpx.URL) -> str:
    """The address with no name and no password."""
    return f"{url.scheme}://{url.netloc.decode()}{url.path.rstrip('/')}"


def not_ollama(url: httpx.URL, sign: str) -> Unavailable:
    return Unavailable(
        f"The server at {shown(url)} does not answer as Ollama does ({sign}).",
        "Check OLLAMA_HOST, and start Ollama with `ollama serve`.",
        setting="host",
    )


def answers(
    url: httpx.URL, path: str, body: dict[str, Any] | None, timeout: float
) -> Generator[dict[str, Any], None, None]:
    """Each line of the server's answer, as it arrives."""
    try:
        content = None if body is None else json.dumps(body, allow_nan=False, default=plain)
    except (TypeError, ValueError) as error:
        raise TokenlabError(f"Ollama takes plain JSON, and this request is not: {error}.") from None
    method = "POST" if content else "GET"
    headers = {"Content-Type": "application/json"}
    try:
        with (
            http_client(url, timeout) as client,
            client.stream(method, path, content=content, headers=headers) as response,
        ):
            if "json" not in response.headers.get("Content-Type", ""):
                raise not_ollama(url, f"status {response.status_code}, and no JSON")
            for line in _lines(response.iter_bytes()):
                yield _checked(line, response.status_code, url, (body or {}).get("model"))
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
        if browser.SITE:
            raise Unavailable(
                f"This page cannot reach an Ollama at {shown(url)}.", reach_from_a_page()
            ) from None
        raise Unavailable(
            f"No Ollama answers at {shown(url)}.",
            "Install it from ollama.com and start it with `ollama serve`, or set OLLAMA_HOST to "
            f"where it runs. The connection gave: {error}",
            setting="host",
        ) from None
    except httpx.TimeoutException:
        raise Unavailable(
            f"Ollama at {shown(url)} timed out: it sent nothing for {timeout:g} s.",
            "A large model is slow to load, so try again, or raise timeout=.",
            setting="timeout",
        ) from None
    except httpx.HTTPError:
        raise cut_off(url) from None


def reach_from_a_page() -> str:
    return (
        "A page in a browser cannot start Ollama or read its files. It can ask an Ollama on your "
        f"computer, if you start that with OLLAMA_ORIGINS set to {browser.origin()} and your "
        "browser allows it. The reply then appears all at once."
    )


def cut_off(url: httpx.URL) -> Unavailable:
    return Unavailable(
        f"The answer from {shown(url)} was cut off before its end.",
        "Check that `ollama serve` is still running there, and ask again.",
    )


def _checked(line: bytes, status: int, url: httpx.URL, model: str | None) -> dict[str, Any]:
    try:
        answer = json.loads(line.decode(errors="replace"))
    except (ValueError, RecursionError):
        if status == 200 and line.startswith(b'{"') and not line.endswith(b"\n"):
            raise cut_off(url) from None
        raise not_ollama(url, f"status {status}, and a line that is not JSON") from None
    # Once a stream has begun its status is 200, so an error can only come as one more line.
    if isinstance(answer, dict) and isinstance(answer.get("error"), str):
        reason = " ".join(answer["error"].split())[:300]
        if status == 404 and "model" in reason:
            raise Unavailable(
                f"Ollama has no model {model!r:.200}.", f"Get it with `ollama pull {model!s:.200}`."
            )
        if status == 200:
            raise TokenlabError(f"Ollama failed in mid-reply: {reason}.", "See its log; ask again.")
        if status != 404:
            raise TokenlabError(f"Ollama refused the request (status {status}): {reason}.")
    if status != 200 or not isinstance(answer, dict):
        raise not_ollama(url, f"status {status}, and JSON of another kind")
    return answer


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Only \\n ends a line. httpx's iter_lines also cuts at U+0085, which a reply can hold."""
    line = bytearray()
    for chunk in chunks:
        for piece in chunk.splitlines(keepends=True):
            line += piece
            if piece.endswith(b"\n"):
                if line.strip():
                    yield bytes(line)
                line.clear()
    if line.strip():
        yield bytes(line)
