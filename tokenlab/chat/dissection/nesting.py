"""Find the nesting in a flat list of tokens, with a stack, as one matches brackets.

Unlike the reply parser, this never gives up: what is unbalanced is marked, and every token is kept.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from tokenlab.chat.gemma import CONTROL_TOKENS

PAIRS = [
    ("turn", "<|turn>", "<turn|>"),
    ("thought", "<|channel>", "<channel|>"),
    ("declaration", "<|tool>", "<tool|>"),
    ("call", "<|tool_call>", "<tool_call|>"),
    ("result", "<|tool_response>", "<tool_response|>"),
    ("string", '<|"|>', '<|"|>'),
    ("image", "<|image>", "<image|>"),
    ("audio", "<|audio>", "<audio|>"),
    ("turn", "<|im_start|>", "<|im_end|>"),
    ("thought", "<think>", "</think>"),
    ("call", "<tool_call>", "</tool_call>"),
    ("result", "<tool_response>", "</tool_response>"),
    ("image", "<|vision_start|>", "<|vision_end|>"),
]
OPENS = {opener: kind for kind, opener, _ in PAIRS}
CLOSES = {closer: kind for kind, _, closer in PAIRS}
HEADED = {"<|turn>", "<|im_start|>", "<|channel>"}  # a name fills the rest of their line
PLACEHOLDERS = {"<|image|>", "<|audio|>", "<|video|>", "<|image_pad|>", "<|video_pad|>"}
VIDEOS = {"<|video|>": "video frame", "<|video_pad|>": "video"}  # what their brackets hold

MEANINGS = {token.spelling: token.meaning for token in CONTROL_TOKENS} | {
    "<|im_start|>": "opens a turn; the role follows as plain text",
    "<|im_end|>": "closes a turn; generation stops here",
    "<|endoftext|>": "ends a text, or fills up a short sequence",
    "<think>": "opens the model's thought",
    "</think>": "closes the thought",
    "<tool_call>": "opens a call to a tool",
    "</tool_call>": "closes the call",
    "<tool_response>": "opens a tool's result",
    "</tool_response>": "closes the result",
    "<|vision_start|>": "opens an image or a video",
    "<|vision_end|>": "closes the image or video",
    "<|image_pad|>": "holds the place of one vector of an image",
    "<|video_pad|>": "holds the place of one vector of a video",
}

LONGEST_HEADER = 8  # tokens
UNKNOWN_ROLE = "unknown"


@dataclass
class Leaf:
    """One token, and the job that it does."""

    id: int | None  # None marks a gap, where ids were left out
    data: bytes | None  # None if the vocabulary at hand does not know the id
    control: str = ""  # a control token's spelling. Text that only spells one has none
    part: str = "structure"  # or what it is content of: a role, thought, call, media, ...
    problem: str = ""


@dataclass
class Block:
    """A turn, thought, declaration, call, result, string, image or sound."""

    kind: str
    name: str = ""  # a turn's role
    children: list["Block | Leaf"] = field(default_factory=list)
    problem: str = ""
    remark: str = ""  # why it is open, where that is as it should be

    @property
    def title(self) -> str:
        if self.kind == "image":  # a video has the same brackets: only its placeholders tell
            controls = (child.control for child in self.children if isinstance(child, Leaf))
            return next((VIDEOS[control] for control in controls if control in VIDEOS), "image")
        return f"{self.name} turn".strip() if self.kind == "turn" else self.kind

    def walk(self) -> Iterator["Block | Leaf"]:
        for child in self.children:
            yield child
            if isinstance(child, Block):
                yield from child.walk()

    def leaves(self) -> list[Leaf]:
        return [node for node in self.walk() if isinstance(node, Leaf) and node.id is not None]


def nest(leaves: Sequence[Leaf]) -> Block:
    stack = [Block("conversation")]
    header_end, began = 0, False
    for place, leaf in enumerate(leaves):
        kinds = [block.kind for block in stack]
        closed_turn = _just_closed(stack, leaves[place - 1])
        if leaf.id is None:
            for block in stack[1:]:
                block.remark = "continues in the part that is left out"
            stack[1:] = [Block("turn", UNKNOWN_ROLE, remark="starts in the part that is left out")]
            stack[0].children += [leaf, stack[1]]
        elif (kind := CLOSES.get(leaf.control)) in kinds:
            _abandon(stack, kinds.index(kind) + 1, leaf)
            stack.pop().children.append(leaf)
        elif kind := OPENS.get(leaf.control):
            if kind == "turn" or kind in kinds:  # nothing nests inside its own kind
                _abandon(stack, 1 if kind == "turn" else kinds.index(kind), leaf)
            block = Block(kind, children=[leaf])
            if leaf.control in HEADED:
                header_end = _read_header(block, leaves, place + 1)
            stack[-1].children.append(block)
            stack.append(block)
        elif leaf.data == b"\n" and closed_turn:  # templates write it with the closing token
            closed_turn.children.append(leaf)
        else:
            if leaf.control in CLOSES and not any(b.name == UNKNOWN_ROLE for b in stack):
                leaf.problem = f"{leaf.control} closes nothing: no {CLOSES[leaf.control]} is open"
            elif leaf.control == "<bos>" and began:
                leaf.problem = "a second <bos>: a text begins only once"
            elif place >= header_end:
                leaf.part = _part(leaf, leaves[place - 1], stack)
            began = began or leaf.control == "<bos>"
            stack[-1].children.append(leaf)
    _end(stack)
    for turn in stack[0].children:
        if isinstance(turn, Block) and turn.name == "system":
            _find_tools_in_prose(turn)
    stack[0].children = [c for c in stack[0].children if isinstance(c, Leaf) or c.children]
    return stack[0]


def _just_closed(stack: list[Block], previous: Leaf) -> Block | None:
    last = stack[-1].children[-1] if stack[-1].children else None
    return last if isinstance(last, Block) and CLOSES.get(previous.control) == "turn" else None


def _abandon(stack: list[Block], depth: int, leaf: Leaf) -> None:
    while len(stack) > depth:
        block = stack.pop()
        if block.name != UNKNOWN_ROLE:
            block.problem = f"never closed, because {leaf.control} comes first"


def _read_header(block: Block, leaves: Sequence[Leaf], start: int) -> int:
    """Name the block after the rest of its first line, and say where that line ends."""
    name = b""
    for end, leaf in enumerate(leaves[start : start + LONGEST_HEADER], start + 1):
        if leaf.control or leaf.id is None:
            break
        name += f"#{leaf.id}".encode() if leaf.data is None else leaf.data
        if b"\n" in name:
            block.name = name.partition(b"\n")[0].decode(errors="replace").strip()
            return end
    return start


def _part(leaf: Leaf, previous: Leaf, stack: list[Block]) -> str:
    if leaf.control:
        return "media" if leaf.control in PLACEHOLDERS else "structure"
    if leaf.data == b"\n" and previous.control == "<|think|>":
        return "structure"
    for block in reversed(stack):
        if block.kind in ("thought", "declaration", "call", "result"):
            return block.kind
    return (stack[1].name if len(stack) > 1 and stack[1].kind == "turn" else "") or "text"


def _end(stack: list[Block]) -> None:
    """A prompt is meant to end in an open turn. Anything else that is open was cut off."""
    last = stack[-1]
    empty = all(isinstance(c, Leaf) and c.part == "structure" for c in last.children)
    inner = [c for c in last.children if isinstance(c, Block) or (c.data or b"?").strip()]
    ends_in = inner[-1].kind if inner and isinstance(inner[-1], Block) else ""
    speaking = len(stack) > 1 and stack[1].name in ("model", "assistant")
    if speaking and empty and last.kind == "result":
        last.remark = "open: the model stops here, and waits for the tool"
    elif speaking and last.kind in ("turn", "thought") and (empty or ends_in in _RESUMES):
        last.remark = "open: the model continues from here"
    else:
        for block in stack[1:]:
            if block.name != UNKNOWN_ROLE:
                block.problem = "cut off before its closing token"


_RESUMES = ("thought", "result")  # a prompt may supply these, and leave the model to go on


def _find_tools_in_prose(turn: Block) -> None:
    """ChatML has no token for a declaration: it lists its tools in the system prompt's text."""
    for child in turn.children:
        if isinstance(child, Block) and child.kind == "call":
            child.remark = "only shows the model how to call"
            for leaf in child.leaves():
                leaf.part = "structure" if leaf.control else turn.name
    texts = [c.data or b"?" if isinstance(c, Leaf) else b"?" for c in turn.children]
    text = b"".join(texts)
    start, end = text.find(b"<tools>\n"), text.rfind(b"\n</tools>")
    if 0 <= start < end and text.startswith(b"<|im_start|>"):
        ends = list(accumulate(map(len, texts)))
        inside = slice(bisect_right(ends, start), bisect_right(ends, end + len("</tools>")) + 1)
        tools = Block("declaration", "", turn.children[inside], remark="in ordinary tokens")
        for leaf in tools.leaves():
            leaf.part = "structure" if leaf.control else "declaration"
        turn.children[inside] = [tools]
