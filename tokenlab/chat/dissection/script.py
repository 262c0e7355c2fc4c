"""A conversation written as a play is, `user: Hello`, and sent to Ollama turn by turn."""

import json
import re
from typing import Any, NamedTuple

from tokenlab.chat.arguments import read_value
from tokenlab.chat.dissection.pasted import read_pasted
from tokenlab.chat.ollama import Listener, Ollama, OllamaReply
from tokenlab.errors import TokenlabError
from tokenlab.pipeline.tokenizer import Tokenizer
from tokenlab.sources.messages import Message, tool_call

LABELS = ("system", "user", "assistant", "thought", "tool", "call", "result")
_LABEL = re.compile(rf"^({'|'.join(LABELS)}|model)[:：] ?", re.MULTILINE | re.IGNORECASE)
_MEDIA = re.compile(r"\[(image|audio|video)\]")


def read_script(text: str) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The messages and the tools' declarations. JSON, as an API takes it, is read too."""
    if _is_json(text):
        return _from_json(read_pasted(text))
    before, *entries = _LABEL.split(text)
    if before.strip() or not entries:
        raise TokenlabError(
            "Start with a label, as in 'user: Hi'.", f"The labels are: {', '.join(LABELS)}."
        )
    messages: list[dict[str, Any]] = []
    unanswered: list[dict[str, Any]] = []
    tools, line = [], before.count("\n") + 1
    for label, body in zip(map(str.lower, entries[::2]), entries[1::2]):
        place = f"Line {line}"
        line += body.count("\n")
        body = body.strip()
        if label in ("system", "user"):
            messages.append({"role": label, "content": _content(body) if label == "user" else body})
            unanswered = []
        elif label == "tool":
            tools.append(_declaration(body, place))
        elif label == "call":
            unanswered.append(_call(body, place, f"call_{len(messages)}_{len(unanswered)}"))
            _open_reply(messages).setdefault("tool_calls", []).append(unanswered[-1])
        elif label == "result":
            if not unanswered:
                raise TokenlabError(
                    f"{place} has a result, but no call.", "Put a 'call:' before it."
                )
            call = unanswered.pop(0)
            source = {"tool_call_id": call["id"], "name": call["function"]["name"]}
            messages.append({"role": "tool", "content": body, **source})
        elif label == "thought":
            messages.append({"role": "assistant", "content": "", "reasoning": body})
        else:
            _open_reply(messages)["content"] = body
    if not messages:
        raise TokenlabError("There is no message yet.", "Add a line such as 'user: Hi'.")
    return messages, tools


def _is_json(text: str) -> bool:
    return text.lstrip().startswith(("[", "{"))


def _from_json(value: Any) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    match value:
        case {"messages": [_, *_] as messages} if all(isinstance(m, dict) for m in messages):
            return list(messages), value.get("tools") or []
        case [_, *_] if all(isinstance(message, dict) for message in value):
            return value, []
    raise TokenlabError('As JSON, give a list of messages: [{"role": "user", "content": "Hi"}].')


def _open_reply(messages: list[dict[str, Any]]) -> dict[str, Any]:
    """A thought, calls and words that follow each other are one message."""
    if not messages or messages[-1]["role"] != "assistant" or messages[-1]["content"]:
        messages.append({"role": "assistant", "content": ""})
    return messages[-1]


def _content(body: str) -> str | list[dict[str, str]]:
    if len(parts := _MEDIA.split(body)) == 1:
        return body
    return [
        {"type": part} if index % 2 else {"type": "text", "text": part}
        for index, part in enumerate(parts)
        if part.strip()
    ]


def _declaration(body: str, place: str) -> dict[str, Any]:
    if not (found := re.fullmatch(r"([\w.:-]+) *\(([\w, ]*)\)(.*)", body, re.DOTALL)):
        raise TokenlabError(f"{place}: write a tool as 'tool: weather(city) What it does.'")
    names = re.findall(r"\w+", found[2])
    properties = {name: {"type": "string"} for name in names}
    parameters = {"type": "object", "properties": properties, "required": names}
    function = {"name": found[1], "description": found[3].strip(), "parameters": parameters}
    return {"type": "function", "function": function}


def _call(body: str, place: str, call_id: str) -> dict[str, Any]:
    example = """Write a call as 'call: weather(city="北京")'."""
    if not (found := re.fullmatch(r"([\w.:-]+) *[({](.*)[)}]", body, re.DOTALL)):
        raise TokenlabError(f"{place} cannot be read.", example)
    try:
        arguments = read_value([f"{{{found[2]}}}"])
    except ValueError as reason:
        raise TokenlabError(f"{place} cannot be read: {reason}.", example) from None
    return tool_call(call_id, found[1], arguments)


def write_question(script: str, text: str) -> str:
    """The script with the user's text added. It continues a message that has no answer yet."""
    if not (text := text.strip()):
        return script
    if _is_json(script):
        messages, tools = read_script(script)
        if messages[-1].get("role") in ("user", "tool") and not messages[-1].get("content"):
            return _as_json([*messages[:-1], messages[-1] | {"content": text}], tools)
        return _as_json([*messages, {"role": "user", "content": text}], tools)
    _, *entries = _LABEL.split(script)  # a label, its text, a label, and so on
    start = "\nuser: "
    if entries and entries[-2].lower() in ("user", "result"):
        start = "\n" if entries[-1].strip() else " "
    return (script.rstrip() + start + _without_labels(text)).lstrip()


def _without_labels(text: str) -> str:
    """A space keeps a line of a message from passing for a label."""
    return _LABEL.sub(r" \g<0>", text)


def _as_json(messages: list[dict[str, Any]], tools: list[dict[str, Any]]) -> str:
    whole = {"messages": messages, "tools": tools} if tools else messages
    return json.dumps(whole, ensure_ascii=False, indent=1)


def write_reply(script: str, message: dict[str, Any]) -> str:
    """The script with a model's message added, and an empty line for whoever speaks next."""
    if _is_json(script):
        messages, tools = read_script(script)
        follow = [
            {"role": "tool", "tool_call_id": call["id"], "content": ""}
            for call in message["tool_calls"]
        ]
        said = {key: value for key, value in message.items() if value or key == "content"}
        return _as_json([*messages, said, *(follow or [{"role": "user", "content": ""}])], tools)
    calls = [call["function"] for call in message["tool_calls"]]
    lines = [f"call: {c['name']}{json.dumps(c['arguments'], ensure_ascii=False)}" for c in calls]
    if message["content"].strip() or not calls:
        lines.append("assistant: " + _without_labels(message["content"].strip()))
    lines += ["result: " for _ in calls] if calls else ["user: "]
    return "\n".join([script.rstrip(), *lines])


class Exchange(NamedTuple):
    reply: OllamaReply
    vocabulary: Tokenizer | None  # the model's own, if the reply has ids and it can be had
    script: str  # the conversation so far, ready for its next line
    why_not: TokenlabError | None  # why there is no vocabulary


class Session:
    """It remembers the last `context`, and whose it is: ids mean nothing to another model."""

    def __init__(self) -> None:
        self._clients: dict[str, Ollama] = {}  # each keeps the vocabularies that it has fetched
        self._known: tuple[str, str, list[Message]] | None = None
        self._context: list[int] = []
        self.vocabularies: dict[str, Tokenizer] = {}  # of the models that have replied

    def send(
        self, script: str, host: str, model: str, think: bool, limit: int, on_event: Listener
    ) -> Exchange:
        messages, tools = read_script(script)
        *history, last = messages
        if last.get("role") not in ("user", "tool") or not last.get("content"):
            raise TokenlabError("There is no new message to send.", "Write one in Next message.")
        if not (model := model.strip()):
            raise TokenlabError("Type a name in the Model box.", "`ollama list` shows your models.")
        client = self._clients.setdefault(host, Ollama(host))
        # None leaves it to the model. True would be refused by one that cannot think.
        thinking = None if think else False
        options = {"num_predict": limit}

        is_new = [message.get("role") for message in history] in ([], ["system"])
        goes_on = self._known == (client.host, model, history)
        is_plain = all(isinstance(message.get("content"), str) for message in messages)
        if (is_new or goes_on) and is_plain and last["role"] == "user" and not tools:
            system = history[0]["content"] if is_new and history else None
            context = None if is_new else self._context
            reply = client.generate(
                model, last["content"], system, context, thinking, False, options, on_event
            )
        else:  # only /api/chat takes tools, or a past that the model did not write
            reply = client.chat(model, messages, tools, thinking, options, on_event)

        script = write_reply(script, reply.message)
        vocabulary = None
        why_not: TokenlabError | None = TokenlabError("Ollama sent no ids with this reply.")
        if reply.context:
            self._known = client.host, model, read_script(script)[0][:-1]
            self._context = reply.context
            try:
                vocabulary, why_not = client.vocabulary(model), None
                self.vocabularies[model] = vocabulary
            except TokenlabError as error:  # only showing the ids needs it, not handing them back
                why_not = error
        return Exchange(reply, vocabulary, script, why_not)
