"""Messages to ids: all of them, or as many as fit.

Only the template may write a control token. What people wrote stays text.
"""

import functools
import re
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any, cast

from tokenlab.chat.prompts.inputs import RESULT_ROLES, ROLES, Tools
from tokenlab.chat.prompts.omissions import check_nothing_is_left_out
from tokenlab.chat.prompts.origins import Kind, origins, unmark
from tokenlab.chat.prompts.rendering import Renderer
from tokenlab.chat.prompts.sandbox import contents
from tokenlab.chat.replies import TRANSITIONS, is_control
from tokenlab.errors import TokenlabError, checked_number
from tokenlab.pipeline.added import AddedToken
from tokenlab.pipeline.tokenizer import Tokenizer, tokenize_guarded
from tokenlab.pipeline.tokens import Tokens, Traced
from tokenlab.sources.messages import Message

REPLY_MARKERS = {
    marker for table in TRANSITIONS.values() for marker in table["text"] if is_control(marker)
}
# A name between signs, as in <think> or [INST]. The signs of prose and of JSON do not count.
BRACKETED = re.compile(r"""[^\w\s"'({.,:;-].*[^\w\s]""", re.DOTALL)


def encode(
    tok: Tokenizer,
    messages: Sequence[Message],
    tools: Tools = None,
    add_generation_prompt: bool = False,
    **variables: Any,
) -> list[int]:
    """The conversation's ids. The template writes the BOS, if there is one, so none is added."""
    renderer = Renderer(tok, tools, variables)
    messages = renderer.adapted(messages)
    text = renderer.render(messages, add_generation_prompt)
    check_nothing_is_left_out(renderer, messages, text)
    return guarded_ids(tok, renderer, text)


def guarded_ids(tok: Tokenizer, renderer: Renderer, text: str) -> list[int]:
    return [token.id for token in guarded_tokens(tok, text, control_tokens(tok, renderer))]


def control_tokens(tok: Tokenizer, renderer: Renderer) -> list[AddedToken]:
    """The special tokens, and the added ones that a reply format or the template has as markers."""
    settings = {
        name: str.__str__(value)
        for name, value in renderer.variables.items()
        if name in renderer.contents.variables
        and isinstance(value, str)
        and Kind.DATA not in _kinds(origins(value))
    }
    named = REPLY_MARKERS | {value for name, value in settings.items() if name.endswith("_token")}
    ordinary = tuple(token.content for token in tok.added if not token.special)
    markers = named | _markers(ordinary, renderer.source, tuple(settings.values()))
    return [token for token in tok.added if token.special or token.content in markers]


@functools.lru_cache(maxsize=32)
def _markers(tokens: tuple[str, ...], source: str, settings: tuple[str, ...]) -> set[str]:
    """A template also prints words, such as a default system prompt. Those mark nothing."""
    strings = [*contents(source).written, *settings, *ROLES, *RESULT_ROLES, *"0123456789"]
    parts = re.sub(r"\{\w*\}|%[sd]", "\0", "\0".join(["", *strings, ""]))  # format fills these in
    lines = {line.strip() for line in re.split(r"[\0\n]", parts)}
    lowered = parts.lower()

    def is_marker(name: str) -> bool:
        if not any(map(str.isalnum, name)):  # spaces or punctuation
            return False
        if BRACKETED.fullmatch(name):
            return _can_spell(name.lower(), lowered)  # a template may put a role in capitals
        is_label = name.endswith(":") or (name.isupper() and len(name) > 1)  # User: or END_TURN
        return is_label and name in lines

    return {token for token in tokens if is_marker(token.strip())}


def _can_spell(marker: str, parts: str) -> bool:
    """Whether one of the parts holds it, or several make it, as in '<|' + role + '|>'."""
    joints = [end for end in range(1, len(marker)) if f"{marker[:end]}\0" in parts]
    for start in joints:  # the list grows as whole parts are added on
        ends = (end for end in range(start + 1, len(marker)) if end not in joints)
        joints += [end for end in ends if f"\0{marker[start:end]}\0" in parts]
    return marker in parts or any(f"\0{marker[start:]}" in parts for start in joints)


def guarded_tokens(tok: Tokenizer, text: str, controls: Sequence[AddedToken]) -> Tokens:
    """Tokenize a marked string in one go, with no control token in the spans that people wrote."""
    plain, marks = str.__str__(text), origins(text)
    control_ids = {token.id for token in controls}

    def writers(start: int, end: int) -> set[Kind]:
        # A token may take in the space before it, and whoever wrote that did not write the token.
        spaces = end - start - len(plain[start:end].lstrip())
        return _kinds(marks[start + spaces : end] or marks[start:end])

    def stays_text(token: AddedToken, spelling: str) -> bool:
        if token.id not in control_ids:
            return False
        kinds = writers(*cast(Traced, spelling).span())
        # The assistant may write <think>, which is not special.
        return Kind.DATA in kinds or (token.special and Kind.WORDS in kinds)

    tokens = tokenize_guarded(tok, plain, controls, stays_text)
    for token in tokens:
        if token.id in control_ids and Kind.UNKNOWN in writers(*token.span):
            raise TokenlabError(
                "The chat template mixes its own text with a message's in a way that we cannot "
                f"follow, so we cannot tell who wrote {token.piece!r}.",
                "In the template, join text with + or ~, not with format, % or other filters.",
            )
    return tokens


def _kinds(marks: str) -> set[Kind]:
    return {unmark(origin)[0] for origin in set(marks)}


def fit(
    tok: Tokenizer,
    messages: Sequence[Message],
    budget: int,
    tools: Tools = None,
    add_generation_prompt: bool = True,
    **variables: Any,
) -> list[Message]:
    """The system turn, and as many of the latest exchanges as fit in `budget` tokens."""
    budget = checked_number(budget, "budget")
    renderer = Renderer(tok, tools, variables)
    adapted = renderer.adapted(messages)
    roles = [message["role"] for message in adapted]
    first = next((i for i, r in enumerate(roles) if r not in ("system", "developer")), len(roles))
    cuts = [first, *(start for start in _exchange_starts(roles) if start > first)]

    def kept(messages: Sequence[Message], cut: int) -> list[Message]:
        return [*messages[:first], *messages[cut:]]

    def cost(cut: int) -> int:
        text = renderer.render(kept(adapted, cut), add_generation_prompt)
        return len(guarded_ids(tok, renderer, text))

    # Dropping an exchange never adds tokens, so a binary search finds the earliest cut that fits.
    best = bisect_left(cuts, True, key=lambda cut: cost(cut) <= budget)
    if best == len(cuts):
        raise TokenlabError(
            f"The system turn, the tools and the last exchange alone take {cost(cuts[-1]):,} "
            f"tokens, and the budget is {budget:,}.",
            "Raise the budget, or shorten them.",
        )
    return kept(messages, cuts[best])


def _exchange_starts(roles: Sequence[str]) -> list[int]:
    """Where the user takes the word, unless a result of an earlier call is still to come."""
    starts, result_to_come = [], False
    for index in reversed(range(1, len(roles))):
        if roles[index] in ("assistant", *RESULT_ROLES):
            result_to_come = roles[index] != "assistant"
        elif roles[index] == "user" and roles[index - 1] != "user" and not result_to_come:
            starts.append(index)
    return starts[::-1]
