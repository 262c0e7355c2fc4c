"""What a record of a corpus holds: documents, or a conversation."""

import json
import re
from collections.abc import Sequence
from itertools import cycle
from typing import Any

from tokenlab.errors import TokenlabError
from tokenlab.sources.messages import Message, tidy_calls, tidy_message

CHAT_KEYS = ("messages", "conversations")
KEYS = (*CHAT_KEYS, "text")  # the first of these that is filled counts
# Other shapes: the keys that a record must have, and those that hold its documents.
SHAPES = {
    ("instruction", "output"): ("system", "history", "instruction", "input", "output"),
    ("prompt", "completion"): ("prompt", "completion"),
    ("content",): ("content",),
}
# Preference data has a better and a worse answer, to a conversation or to one of these.
ANSWERS = (("chosen", "rejected"), ("chosen_messages", "rejected_messages"))
QUESTIONS = ("prompt", "instruction", "question", "input")
ROLES = {"human": "user", "gpt": "assistant", "observation": "tool", "function_call": "assistant"}
NAME_THE_FIELD = 'Say which holds the text, with --field NAME (in Python, field="NAME").'
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
_THOUGHT = re.compile(r"\s*<think>(.*?)</think>", re.DOTALL)


def is_record(record: Any, fields: Sequence[str] = ()) -> bool:
    """Whether this is meant as a record, even if it has a fault. Settings are JSON too."""
    if not isinstance(record, dict):
        return isinstance(record, str) and not fields
    if fields:
        return any(field in record or field.split(".")[0] in record for field in fields)
    shape = _shape(record)
    return bool(_key(record) or _answer_keys(record) or shape and isinstance(record[shape[0]], str))


def documents(record: Any, fields: Sequence[str] = ()) -> list[str]:
    """The texts under `fields`, or else those of the first shape that the record has."""
    if fields:
        return _under(record, fields)
    if isinstance(record, str):
        return _texts(record, "the record")
    key, shape = _key(record), _shape(record)
    if key in CHAT_KEYS:
        found = _said(_messages(record))
    elif key:
        found = _under(record, [key])
    elif shape or _answer_keys(record):
        keys = SHAPES[shape] if shape else ("system", "history", *QUESTIONS)
        found = _under(record, [key for key in keys if key in shape or record.get(key)])
    else:
        raise TokenlabError(f"the record {_described(record)}.", NAME_THE_FIELD, setting="field")
    for answer in _answers(record).values():  # some repeat the conversation that they answer
        found += [text for text in _said(answer) if text not in found]
    return found


def has_turns(record: Any) -> bool:
    has_a_question = _shape(record) not in ((), ("content",)) or bool(_answer_keys(record))
    return _key(record) in CHAT_KEYS or has_a_question


def conversation(record: Any) -> dict[str, Any]:
    """Its "messages", and its "tools" or None. A preference adds "chosen" and "rejected" too."""
    if not has_turns(record):
        raise TokenlabError(
            f'the record has no "messages" or "conversations": it {_described(record)}.',
            "Use read_corpus.",
        )
    tools = _tools(record["tools"]) if record.get("tools") else None
    parts = {"messages": _messages(record), **_answers(record)}
    return {key: _for_a_template(messages) for key, messages in parts.items()} | {"tools": tools}


def _tools(given: Any) -> list[Any] | None:
    tools = _parsed(given, '"tools"') if isinstance(given, str) else given  # as tables keep a list
    if tools is None:
        return None
    if not isinstance(tools, list):
        raise TokenlabError(f'"tools" is {_kind(tools)}.', "Make it a list.")
    for place, tool in enumerate(tools):  # LLaMA-Factory lists the bare functions
        if isinstance(tool, dict) and "name" in tool and "type" not in tool:
            tools[place] = {"type": "function", "function": tool}
    return tools


def _key(record: Any) -> str:
    present = [key for key in KEYS if isinstance(record, dict) and key in record]
    if not present:
        return ""
    return next((key for key in present if record[key]), present[-1])


def _shape(record: Any) -> tuple[str, ...]:
    for keys in SHAPES:
        if isinstance(record, dict) and all(key in record for key in keys):
            return keys
    return ()


def _answer_keys(record: Any) -> tuple[str, ...]:
    """A flag or a number under these names is no answer."""
    for keys in ANSWERS:
        answers = [record.get(key) if isinstance(record, dict) else None for key in keys]
        if all(isinstance(answer, str | list | dict) for answer in answers):
            return keys
    return ()


def _under(record: Any, fields: Sequence[str]) -> list[str]:
    values = [(field, value) for field in fields for value in _values(record, field)]
    return [text for field, value in values for text in _texts(value, f'"{field}"')]


def _values(record: Any, field: str) -> list[Any]:
    """What stands under a key, or under a path of keys such as "answers.body"."""
    if isinstance(record, list):
        return [value for member in record for value in _values(member, field)]
    outer, dot, inner = field.partition(".")
    if isinstance(record, dict) and field in record:
        return [record[field]]
    if isinstance(record, dict) and dot and outer in record:
        return _values(record[outer], inner)
    cause = f"there is no field {field!r}: the record {_described(record)}."
    raise TokenlabError(cause, NAME_THE_FIELD, setting="field")


def _messages(record: dict[str, Any]) -> list[Message]:
    key = _key(record)
    turns = record[key] if key in CHAT_KEYS else _questions_and_replies(record)
    if not isinstance(turns, list):
        raise TokenlabError(f'"{key}" is {_kind(turns)}.', "Make it a list of messages.")
    messages = [_message(turn, f"message {n}") for n, turn in enumerate(turns, start=1)]
    if record.get("system"):  # ShareGPT may keep the system prompt beside the messages
        messages.insert(0, {"role": "system", "content": _under(record, ["system"])})
    return messages


def _questions_and_replies(record: dict[str, Any]) -> list[Any]:
    """The turns of a record that has a key for each, as in Alpaca."""
    roles = ("user", "assistant")
    history = _under(record, ["history"]) if record.get("history") else []
    turns = [{"role": role, "content": text} for role, text in zip(cycle(roles), history)]
    asked = [record[key] for key in QUESTIONS if record.get(key)]
    if all(isinstance(part, str) for part in asked):
        asked = ["\n".join(asked)] if asked else []
    replies = [record[key] for key in ("output", "completion") if key in record]
    for role, values in zip(roles, (asked, replies)):
        turns += [turn for value in values for turn in _turns(value, role)]
    return turns


def _answers(record: dict[str, Any]) -> dict[str, list[Message]]:
    return {
        name: [_message(turn, f'"{key}"') for turn in _turns(record[key], "assistant")]
        for name, key in zip(ANSWERS[0], _answer_keys(record))
    }


def _turns(value: Any, role: str) -> list[Any]:
    """Messages, from a list of them, from one, or from what this role says."""
    members = value if isinstance(value, list) else [value]
    if all(isinstance(each, dict) and ("role" in each or "from" in each) for each in members):
        return members
    return [{"role": role, "content": value}]


def _message(given: Any, place: str) -> Message:
    """A message with our names for its keys and role. Its content is a list of texts."""
    if isinstance(given, dict):
        given = _with_our_names(given)
    message = tidy_message(given, place)
    if thought := message.get("reasoning"):
        message["reasoning"] = "".join(_texts(thought, f"the reasoning of {place}"))
    content = given["content"]
    if content is None and (thought or message.get("tool_calls") or message.get("function_call")):
        content = ""
    elif message["role"] == "tool" and not (isinstance(content, str | None) or _is_parts(content)):
        content = json.dumps(content, ensure_ascii=False)
    return given | message | {"content": _texts(content, f"the content of {place}")}


def _with_our_names(given: dict[str, Any]) -> Message:
    """ShareGPT has other names. LLaMA-Factory also keeps calls and thoughts in the content."""
    message = {key: value for key, value in given.items() if key not in ("from", "value")}
    role = given.get("from") or given.get("role")
    content = given.get("content", given.get("value"))
    if role == "function_call" and content:
        if isinstance(content, str) and (thought := _THOUGHT.match(content)):
            message["reasoning"] = thought[1].strip()
            content = content[thought.end() :]
        written = content if isinstance(content, str) else json.dumps(content)
        message["tool_calls"], content = [written], ""
    elif role in ("assistant", "gpt") and isinstance(content, list):
        for kind, key in {"reasoning": "reasoning", "tool_call": "tool_calls"}.items():
            parts = [p for p in content if isinstance(p, dict) and p.get("type") == kind]
            if parts:
                message[key] = [part.get("value") for part in parts]
                content = [part for part in content if part not in parts]
    role = ROLES.get(role, role) if isinstance(role, str) else None
    return message | {"role": role, "content": content}


def _said(messages: list[Message]) -> list[str]:
    return [text for m in messages for text in (m.get("reasoning"), *m["content"]) if text]


def _for_a_template(messages: list[Message]) -> list[Message]:
    """Each content is one string, and calls that were written as JSON are read."""
    for number, message in enumerate(messages, start=1):
        message["content"] = "".join(message["content"])
        written = message.get("tool_calls")
        if isinstance(written, list) and any(isinstance(call, str) for call in written):
            calls = []
            for text in written:  # it holds one call, or a list of parallel ones
                read = _parsed(text, f"the call in message {number}")
                calls += read if isinstance(read, list) else [read]
            calls = tidy_calls({"tool_calls": calls}, f"message {number}")
            message["tool_calls"] = [{"type": "function", **call} for call in calls]
    return messages


def _parsed(text: str, place: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, TypeError, RecursionError):
        raise TokenlabError(f"{place} is not valid JSON.", "Mend or remove it.") from None


def _is_parts(value: Any) -> bool:
    return isinstance(value, list) and all(
        isinstance(part, dict) and part.get("type") == "text" for part in value
    )


def _texts(value: Any, place: str) -> list[str]:
    """The typed parts of one content are one text. The members of any other list stay apart."""
    if isinstance(value, list):
        if not all(isinstance(part, dict) and "type" in part for part in value):
            return [text for member in value for text in _member_texts(member, place)]
        value = "".join(_part(part, place) for part in value)
    if not isinstance(value, str):
        raise TokenlabError(f"{place} is {_kind(value)}.", "Make it a string, or remove it.")
    if half := _HALF_CHARACTER.search(value):
        raise TokenlabError(
            f"{place} holds {half[0]!r}, which is half a character.", "Remove that."
        )
    return [value]


def _member_texts(member: Any, place: str) -> list[str]:
    if isinstance(member, dict) and "type" not in member and is_record(member):
        return documents(member)
    return _texts(member if isinstance(member, list) else _part(member, place), place)


def _part(part: Any, place: str) -> str:
    """The text of a content part. An image, a sound or a video has none."""
    match part:
        case str(text) | {"text": str(text)} | {"type": "text", "value": str(text)}:
            return text
        case {"type": str(kind)} if re.search("image|audio|video|file", kind):
            return ""
    raise TokenlabError(f"{place} has a part that is neither text nor media.", 'Give it a "text".')


def _described(record: Any) -> str:
    if isinstance(record, dict) and record:
        return "has the keys " + ", ".join(repr(key[:30]) for key in list(record)[:8])
    return f"is {_kind(record)}"


def _kind(value: Any) -> str:
    kinds = {dict: "an object", list: "a list", str: "a string", bool: "true or false"}
    return "null or missing" if value is None else kinds.get(type(value), "a number")
