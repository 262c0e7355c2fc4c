"""Tools and the agent loop: ask the model, run what it calls, show it the results, ask again.

A tool is a function and its declaration. The model reads the one, and we run the other.
"""

import copy
import inspect
import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from tokenlab.chat.arguments import read_value
from tokenlab.chat.replies import ReplyParser, UnreadableReply, parse
from tokenlab.chat.schemas import (
    check_schema,
    parameters_of,
    problems_with,
    read_docstring,
    result_schema,
)
from tokenlab.errors import TokenlabError, at_least
from tokenlab.sources.messages import (
    EXAMPLE,
    BadArguments,
    Message,
    assistant_message,
    tidy_calls,
    tidy_message,
)

Model = Callable[[list[Message], list[dict[str, Any]]], str | Message]


@dataclass(frozen=True)
class Tool:
    function: Callable[..., Any]
    name: str
    description: str
    parameters: dict[str, Any]

    @property
    def declaration(self) -> dict[str, Any]:
        """What a chat template takes as one of its `tools`."""
        function = {"name": self.name, "description": self.description}
        schemas = {"parameters": copy.deepcopy(self.parameters), **result_schema(self.function)}
        return {"type": "function", "function": function | schemas}

    def run(self, arguments: Any) -> str:
        """The result as text for the model. A failure is a result too, so that it can retry."""
        try:
            if problems := problems_with(arguments, self.parameters):
                return error_result(f"Bad arguments for {self.name}: {'; '.join(problems)}.")
            result = self.function(**copy.deepcopy(arguments))  # the transcript keeps the original
        except (Exception, SystemExit) as error:  # argparse exits on arguments that it dislikes
            return error_result(f"{self.name} raised {type(error).__name__}: {error}")
        try:
            if not isinstance(result, str):
                result = json.dumps(result, ensure_ascii=False, allow_nan=False, default=plain)
            result.encode()  # a file's name can hold half a character
        except (TypeError, ValueError, RecursionError) as error:
            return error_result(f"{self.name} ran, but its result is not JSON: {error}")
        return result


def declare(
    function: Callable[..., Any],
    name: str | None = None,
    description: str | None = None,
    parameters: dict[str, Any] | None = None,
) -> Tool:
    """Make a function a tool. What is not given comes from its signature and docstring."""
    if not callable(function) or inspect.iscoroutinefunction(function):
        raise TokenlabError(
            f"A tool needs an ordinary function to run, not {repr(function)[:60]}.",
            "Pass a def that is not async, or declare(function, parameters=schema).",
        )
    name = getattr(function, "__name__", "") if name is None else name
    if not isinstance(name, str) or not re.fullmatch(r"[\w.:/-]+", name):
        raise TokenlabError(
            f"{name!r:.80} cannot name a tool.",
            "Give declare a name= of letters, digits and _ - . : /.",
        )
    if parameters is None:
        parameters = parameters_of(function, name)
    check_schema(parameters, name)
    description = read_docstring(function)[0] if description is None else description
    return Tool(function, name, description, {"type": "object"} | copy.deepcopy(parameters))


def declaration_of(tool: Any) -> Mapping[str, Any]:
    """A declaration as it is, or that of a tool or a function."""
    if isinstance(tool, Mapping):
        return tool
    return (tool if isinstance(tool, Tool) else declare(tool)).declaration


def error_result(message: str) -> str:
    message = message.encode(errors="backslashreplace").decode()
    return json.dumps({"error": message}, ensure_ascii=False)


def plain(value: Any) -> Any:
    """NumPy's numbers and arrays as Python's."""
    if not hasattr(value, "tolist"):
        raise TypeError(f"it holds a {type(value).__name__}")
    return value.tolist()


class StepLimit(TokenlabError):
    """The model never gave an answer. `messages` is the whole transcript."""

    messages: list[Message]


class ScriptedModel:
    """No model at all: it gives these replies in order, whatever it is asked."""

    def __init__(self, *replies: str | Message) -> None:
        self._replies, self._given = replies, 0

    def __repr__(self) -> str:
        return f"<scripted replies, not a real model: {self._given} of {len(self._replies)} given>"

    def __call__(self, messages: list[Message], tools: Any = None) -> str | Message:
        if self._given == len(self._replies):
            raise TokenlabError("The script has no reply left.", "Add another reply to it.")
        self._given += 1
        return self._replies[self._given - 1]


def run_tools(
    model: Model,
    messages: list[Message],
    tools: Iterable[Tool | Callable[..., Any]],
    dialect: str = "gemma-4",
    max_steps: int = 8,
) -> list[Message]:
    """A new list: the messages, then every reply and result up to the model's answer."""
    _check(model, messages, max_steps)
    stops = tuple(ReplyParser(dialect).table["done"])
    declared, transcript = tools_by_name(tools), copy.deepcopy(messages)
    declarations = [tool.declaration for tool in declared.values()]
    new_ids = _unused_ids(messages)
    for _ in range(max_steps):
        try:
            reply = model(list(transcript), declarations)
            message = parse(reply, dialect) if isinstance(reply, str) else _completed(reply)
        except UnreadableReply as error:
            transcript += _complaint(error, stops)
            continue
        except BaseException as error:  # tools may have run already, so keep the record of it
            vars(error).setdefault("messages", transcript)
            raise
        transcript.append(message)
        if not message["tool_calls"]:
            return transcript
        for call in message["tool_calls"]:  # several in one reply are "parallel" calls
            call["id"] = next(new_ids)
            transcript.append(_result(call, declared))
    limit = StepLimit(
        f"The model gave no answer within max_steps={max_steps}.",
        "The transcript is in this error's .messages: pass it to run_tools to go on, or raise "
        "max_steps.",
        setting="max_steps",
    )
    limit.messages = transcript
    raise limit


def _result(call: dict[str, Any], declared: dict[str, Tool]) -> Message:
    name, arguments = call["function"]["name"], call["function"]["arguments"]
    if name in declared:
        content = declared[name].run(arguments)
    else:
        content = error_result(f"There is no tool {name!r:.80}. The tools are {list(declared)}.")
    return {"role": "tool", "tool_call_id": call["id"], "name": name, "content": content}


def _complaint(error: UnreadableReply, stops: tuple[str, ...]) -> list[Message]:
    """A user's turn, because Gemma's template leaves out a result that answers no call."""
    written = error.reply
    for stop in stops:  # the template ends the turn itself
        written = written.rstrip().removesuffix(stop)
    return [
        assistant_message(written, "", []),
        {"role": "user", "content": error_result(f"No tool was run. {error}")},
    ]


def _completed(reply: Any) -> Message:
    """A copy of a model's own message, with every field that `parse` gives."""
    wrong = f"The model must return text or a message like chat.parse's, not {repr(reply)[:80]}."
    # A server's whole answer, with the message inside it, has neither of these keys.
    if not isinstance(reply, Mapping) or not reply.keys() & {"content", "tool_calls"}:
        raise TokenlabError(wrong)
    message = tidy_message({"role": "assistant", **copy.deepcopy(reply)}, "The reply")
    if message["role"] != "assistant":
        raise TokenlabError(wrong)
    content, reasoning = message["content"] or "", message.get("reasoning") or ""
    try:
        calls = tidy_calls(message, "reply", lambda text: read_value([text]))
    except BadArguments as reason:
        error = UnreadableReply(str(reason))
        error.reply = f"{content}\n{reply['tool_calls']}".strip()
        raise error from None
    calls = [call | {"type": "function"} for call in calls]
    return {**reply, **message} | assistant_message(content, reasoning, calls)


def _unused_ids(messages: list[Message]) -> Iterator[str]:
    used = {call.get("id") for message in messages for call in message.get("tool_calls") or []}
    ids = (f"call_{number}" for number in itertools.count(1))
    return (new for new in ids if new not in used)


def tools_by_name(tools: Iterable[Tool | Callable[..., Any]]) -> dict[str, Tool]:
    if not isinstance(tools, Iterable) or isinstance(tools, str | dict):
        raise TokenlabError("Give the tools as a list of functions, such as [get_weather].")
    declared = {}
    for item in tools:
        tool = item if isinstance(item, Tool) else declare(item)
        if tool.name in declared:
            raise TokenlabError(f"Two tools are named {tool.name}.", "Give declare another name=.")
        declared[tool.name] = tool
    return declared


def _check(model: Any, messages: Any, max_steps: Any) -> None:
    if not callable(model):
        raise TokenlabError("The model must be a function of (messages, tools) that replies.")
    if not isinstance(messages, list) or not all(isinstance(m, dict) for m in messages):
        raise TokenlabError(f"Give the messages as a list, like [{EXAMPLE}].")
    at_least(1, max_steps, "max_steps")
