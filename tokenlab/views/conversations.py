"""A conversation's tokens as boxes within boxes."""

import codecs
import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from tokenlab import chat
from tokenlab.chat.dissection.nesting import MEANINGS, Block, Leaf
from tokenlab.chat.ollama import OllamaReply
from tokenlab.chat.prompts.inputs import Tools
from tokenlab.pipeline.tokenizer import Tokenizer
from tokenlab.views.kit import GREY, PALETTE, Html, note, stack, tag, tint
from tokenlab.views.kit.chips import CODE, framed, token_count, visible

MOST_WITH_IDS = 250  # up to here, ids stand under the tokens, as nobody can hover on a projector
MOST_LISTED = 3  # problems in the summary. Each is marked in its place too


def dissect(
    tok: Tokenizer,
    source: Any,
    tools: Tools = None,
    add_generation_prompt: bool = False,
    **variables: Any,
) -> Html:
    """Draw ids, a prompt, messages or Ollama's reply. The other arguments apply to messages."""
    found = chat.dissect(tok, source, tools, add_generation_prompt, **variables)
    costs, problems = found.costs, found.problems
    with_ids = costs.total() - costs["media"] <= MOST_WITH_IDS
    if len(problems) > MOST_LISTED:
        problems[MOST_LISTED:] = [f"and {len(problems) - MOST_LISTED:,} more"]
    return stack(
        _summary(costs, tok.name),
        _stand_in_label(tok, found.borrowed),
        reply_line(found.reply, tok.name) if found.reply else "",
        *(tag("div", _warning(problem)) for problem in problems),
        tag("div", *_contents(found.tree, with_ids), style="font-size:1.07em"),
    )


def _summary(costs: Counter[str], name: str) -> Html:
    total, structure = costs.total(), costs["structure"]
    if not total:
        return tag("b", "No tokens yet.")
    parts = sorted(costs, key=lambda part: part != "structure")
    segments, legend = [], []
    for part in parts:
        paint = f"display:inline-block;background:{fill(part, 0.85)};"
        width = f"height:14px;vertical-align:top;width:{costs[part] / total * 99.8:.2f}%"
        segments.append(tag("span", style=paint + width, title=f"{part}: {costs[part]:,}"))
        swatch = tag("span", style=paint + "width:11px;height:11px;margin-right:5px")
        entry = tag("span", swatch, f"{part} {costs[part]:,}", style="white-space:nowrap")
        legend += [entry, tag("span", " ", style="margin-right:12px")]
    return tag(
        "div",
        tag(
            "div",
            tag("b", token_count(total)),
            f" = {structure:,} structure ({structure / total:.0%}) + {total - structure:,} content",
            tag("small", f" · {name}"),
            style="font-size:1.29em",
        ),
        tag("div", *segments, style="margin:4px 0;line-height:14px;white-space:nowrap"),
        tag("div", *legend, style="font-size:1em"),
    )


def _stand_in_label(tok: Tokenizer, borrowed: bool) -> Html | str:
    if borrowed:
        return note(
            f"This is the {tok.name}. These are real Gemma 4 ids: it reads the control tokens, "
            "takes a few pieces from a small recorded table, and shows the rest as numbers."
        )
    label = note(f"Tokens of the {tok.name}: a real model splits text differently.")
    return label if tok.stand_in else ""


def reply_line(raw: dict[str, Any], name: str) -> Html:
    facts = [f"Ollama's reply, from {raw.get('model', 'an unnamed model')}"]
    numbers = {k: v for k, v in raw.items() if isinstance(v, int) and 0 <= v < 2**63}
    reply = OllamaReply(numbers)
    for verb, count, step in (
        ("read", reply.prompt_tokens, "prompt"),
        ("wrote", reply.reply_tokens, "reply"),
    ):
        if count:
            took = f" in {reply.seconds[step]:.2f} s" if reply.seconds[step] else ""
            facts.append(f"{verb} {token_count(count)}{took}")
    if "done_reason" in raw:
        facts.append(f"done_reason: {raw['done_reason']}")
    if "message" in raw and not raw.get("context"):
        facts.append(f"/api/chat returns no ids, so these are our ids for its message, from {name}")
    return tag("div", " · ".join(facts), style="font-size:1em")


def _contents(block: Block, with_ids: bool) -> list[Html]:
    """Runs of tokens, and the boxes between them. A string stays in its line."""
    flat = [
        node
        for child in block.children
        for node in (child.children if isinstance(child, Block) and _is_inline(child) else [child])
    ]
    drawn: list[Html] = []
    for _, group in groupby(flat, key=type):
        nodes = list(group)
        if leaves := [node for node in nodes if isinstance(node, Leaf)]:
            # To save a line, a BOS stands to the left of the first turn.
            is_opening = block.kind == "conversation" and not drawn and len(leaves) == 1 < len(flat)
            place = ";float:left;margin-right:6px" if is_opening else ""
            drawn.append(token_row(leaves, with_ids, place))
        drawn += [_box(node, with_ids) for node in nodes if isinstance(node, Block)]
    return drawn


def _is_inline(block: Block) -> bool:
    return block.kind == "string" and not block.problem


def _box(block: Block, with_ids: bool) -> Html:
    part = block.name if block.kind == "turn" else block.kind
    heading = tag(
        "div",
        tag("b", block.title),
        f" · {token_count(len(block.leaves()))}",
        tag("i", f" · {block.remark}") if block.remark else "",
        *([" ", _warning(block.problem)] if block.problem else []),
        style="font-size:1em;margin-bottom:2px",
    )
    edge = f"2px dashed {RED}" if block.problem else f"1px solid {GREY}"
    style = (
        f"border:{edge};border-left:6px solid {fill(part, 1)};border-radius:6px;"
        f"background:{fill(part, 0.07)};margin:5px 0;padding:3px 10px 4px;overflow:auto"
    )
    return tag("div", heading, *_contents(block, with_ids), style=style)


def _warning(problem: str) -> Html:
    return tag("b", f"⚠ {problem}", style=f"color:{RED};font-size:1em")


RED = PALETTE[5]
LONGEST_ROW, HEAD, TAIL = 400, 160, 60  # a longer row folds its middle: browsers skip what is shut

_COLOURS = {"user": 0, "system": 1, "developer": 1, "model": 2, "assistant": 2, "thought": 3}
_COLOURS |= {"declaration": 4, "call": 5, "string": 5, "structure": 6}
# The palette has run out, so here are three more.
_RESULT, _MEDIA, _OTHER = "rgba(216,208,40,{})", "rgba(134,96,220,{})", "rgba(160,140,90,{})"


def fill(part: str, strength: float) -> str:
    """The colour of a role or a kind of block."""
    if part in _COLOURS:
        return tint(_COLOURS[part], strength)
    if part == "result":
        return _RESULT.format(strength)
    return (_MEDIA if part in ("media", "image", "audio") else _OTHER).format(strength)


def token_row(leaves: Sequence[Leaf], with_ids: bool, place: str = "") -> Html:
    drawn = list(_drawn(leaves, with_ids))
    if len(drawn) <= LONGEST_ROW:
        return _line(drawn, place)
    middle = drawn[HEAD:-TAIL]
    folded = tag("details", tag("summary", "… the middle of this long text"), _line(middle))
    return tag("div", _line(drawn[:HEAD]), folded, _line(drawn[-TAIL:]))


def _line(drawn: list[str], place: str = "") -> Html:
    style = f"{CODE};white-space:normal;word-break:break-all"
    code = tag("code", Html("".join(drawn).removesuffix("<br>")), style=style)
    return tag("div", code, style=f"line-height:1.5{place}")


def _drawn(leaves: Sequence[Leaf], with_ids: bool) -> Iterator[str]:
    utf8, odd = codecs.getincrementaldecoder("utf-8")(errors="ignore"), False
    for _, group in groupby(leaves, key=lambda leaf: (leaf.id, leaf.problem)):
        run = list(group)
        times = len(run) if run[0].control and len(run) > 3 else 1  # placeholders and padding
        for leaf in run[::times]:
            if leaf.id is None:
                yield tag("i", " ⋯ ids left out ⋯ ")
                continue
            was_partial = bool(utf8.getstate()[0])
            text = utf8.decode(leaf.data or b"")
            completes = text[:1] if was_partial else ""
            odd = not odd
            yield _token(tuple(vars(leaf).values()), completes, times, odd, with_ids)


@functools.lru_cache(maxsize=20_000)
def _token(leaf: tuple, completes: str, times: int, odd: bool, with_ids: bool) -> str:
    """A control token is bold in a heavy frame. Other structure is grey, in a dotted one."""
    token_id, data, control, part, problem = leaf
    text = f"#{token_id}" if data is None else visible(data)
    meaning = "structure, in an ordinary token" if part == "structure" else part
    if control:
        meaning = MEANINGS.get(control, "a special token")
    elif data is None:
        meaning += "; only the real vocabulary knows its text"
    if completes and not control:
        text, meaning = f"{text}→{visible(completes)}", f"{meaning}; completes {visible(completes)}"
    if times > 1:
        text += f" × {times:,}"
    if problem:
        text, meaning = f"⚠ {text}", problem

    paint = fill(part, 0.3 if odd or with_ids else 0.1)
    title = f"id {token_id} · {meaning}"
    if control:
        text, edge = tag("b", text), f"2px solid {RED if problem else ''}"
    elif part == "structure":
        edge = "1px dotted"
    else:
        edge = f"1px solid {GREY}" if with_ids else ""
    if with_ids or control:
        return framed(text, token_id if with_ids else "", edge, paint, title=title)
    # There may be tens of thousands, so the rest are plain text on a colour, and no chips.
    style = f"background:{paint};border:{edge}" if edge else f"background:{paint}"
    line_end = "<br>" if part != "structure" and text.endswith("↵") else ""
    return tag("span", text, title=title, style=style) + line_end
