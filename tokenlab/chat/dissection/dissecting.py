"""Take a conversation apart, in whichever form it comes, and count where its tokens go."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from tokenlab.chat.dissection.nesting import MEANINGS, OPENS, Block, Leaf, nest
from tokenlab.chat.dissection.pasted import read_pasted
from tokenlab.chat.gemma import PIECES
from tokenlab.chat.ollama import OllamaReply, whole_reply
from tokenlab.chat.prompts.encoding import guarded_ids
from tokenlab.chat.prompts.inputs import Tools
from tokenlab.chat.prompts.omissions import omissions
from tokenlab.chat.prompts.rendering import Renderer
from tokenlab.chat.stand_in import FIRST_TEXT_ID
from tokenlab.errors import TokenlabError, checked_number
from tokenlab.pipeline.tokenizer import Tokenizer, check_tokenizer

MOST_TOKENS = 300_000
_REPLY_KEYS = ("done", "context", "error", "response")  # a message has none of these


class OtherVocabulary(TokenlabError):
    """A reply's ids belong to another tokenizer. `model` is the name that the reply gives."""

    model = ""


@dataclass(frozen=True, repr=False)
class Dissection:
    tree: Block
    reply: dict[str, Any] = field(default_factory=dict)  # Ollama's JSON, if that was the source
    borrowed: bool = False  # a stand-in met real Gemma ids, and read them from PIECES
    left_out: tuple[str, ...] = ()  # what the messages hold and the template does not print

    def __repr__(self) -> str:
        return f"<Dissection: {dict(self.costs)}>"

    @property
    def costs(self) -> Counter[str]:
        """Tokens by job: structure, a role, thought, declaration, call, result or media."""
        return Counter(leaf.part for leaf in self.tree.leaves())

    @property
    def problems(self) -> list[str]:
        """What the template left out, and then whatever is unbalanced or cut off, in order."""
        return list(self.left_out) + [
            f"{node.title}: {node.problem}" if isinstance(node, Block) else node.problem
            for node in self.tree.walk()
            if node.problem
        ]


def dissect(
    tok: Tokenizer,
    source: Any,
    tools: Tools = None,
    add_generation_prompt: bool = False,
    **variables: Any,
) -> Dissection:
    """`source` is ids, a prompt, messages or Ollama's reply, as values or as pasted text."""
    check_tokenizer(tok)
    if isinstance(source, str):
        source = read_pasted(source)
    if isinstance(source, str):  # it is a prompt
        source = tok.encode(source, allow_special=True)
    elif isinstance(source, OllamaReply):
        source = source.raw
    elif isinstance(source, Mapping) and "messages" in source:  # the body of a request
        source, tools = source["messages"], tools or source.get("tools")

    items = _listed(source)
    reply: dict[str, Any] = {}
    left_out: tuple[str, ...] = ()
    if _are_dicts(items) and any(items[0].get(key) is not None for key in _REPLY_KEYS):
        reply = _finished_reply(items)
        items = _ids_or_message(reply)
        tools, add_generation_prompt, variables = None, False, {}
    if _are_dicts(items):
        renderer = Renderer(tok, tools, variables)
        messages = renderer.adapted(items)
        text = renderer.render(messages, add_generation_prompt)
        left_out = tuple(map(str, omissions(renderer, messages, text)))
        items = guarded_ids(tok, renderer, text)

    if len(items) > MOST_TOKENS:
        raise TokenlabError(f"That is {len(items):,} tokens.", f"Give at most {MOST_TOKENS:,}.")
    ids = [None if item is ... else checked_number(item, "An id") for item in items]
    try:
        leaves, borrowed = _leaves(tok, ids)
    except TokenlabError:
        if reply:
            raise _other_vocabulary(tok, reply) from None
        raise
    if reply.get("context") and not _is_its_vocabulary(tok, reply, leaves):
        raise _other_vocabulary(tok, reply)
    tree = nest(leaves)
    if reply.get("done_reason") == "stop" and isinstance(last := tree.children[-1], Block):
        last.problem = ""
        last.remark = last.remark or "finished: Ollama drops the stop token"
    return Dissection(tree, reply, borrowed, left_out)


def _are_dicts(items: list[Any]) -> bool:
    return bool(items) and all(isinstance(item, Mapping) for item in items)


def _listed(source: Any) -> list[Any]:
    source = source.tolist() if hasattr(source, "tolist") else source
    if isinstance(source, Mapping):
        return _listed(source["input_ids"]) if "input_ids" in source else [source]
    if not isinstance(source, Iterable) or isinstance(source, str | bytes):
        raise TokenlabError(
            f"Give ids, a prompt, messages or Ollama's reply, not {type(source).__name__}."
        )
    items = [getattr(item, "id", item) for item in source]
    return items[0] if len(items) == 1 and isinstance(items[0], list) else items  # a batch of one


def _ids_or_message(reply: dict[str, Any]) -> list[Any]:
    if reply.get("context"):
        return _listed(reply["context"])
    if "message" in reply:
        return [OllamaReply(reply).message]
    raise TokenlabError('This reply has no "context".', 'Ask /api/generate, without "raw": true.')


def _leaves(tok: Tokenizer, ids: list[int | None]) -> tuple[list[Leaf], bool]:
    controls = {t.id: t.content for t in tok.added if t.special or t.content in MEANINGS}
    texts = {i for i in ids if i is not None and i not in controls}
    is_gemma_stand_in = tok.stand_in and "<|turn>" in controls.values()
    foreign = {i for i in texts if is_gemma_stand_in and 0 <= i < FIRST_TEXT_ID}
    data: dict[int | None, bytes] = {i: tok.token(i).bytes for i in sorted(texts - foreign)}
    data.update({i: PIECES[i].encode() for i in foreign if i in PIECES})
    data.update({i: spelling.encode() for i, spelling in controls.items()})
    leaves = [Leaf(i, data.get(i), "" if i is None else controls.get(i, "")) for i in ids]
    return leaves, bool(foreign)


def _is_its_vocabulary(tok: Tokenizer, reply: dict[str, Any], leaves: list[Leaf]) -> bool:
    """Any vocabulary will decode small ids. Only the right one gives the reply's own words."""
    if tok.name == f"ollama:{reply.get('model')}":
        return True
    words = "".join(reply.get("response", "").replace("\ufffd", "").split())[-40:]
    if words and all(leaf.data is not None for leaf in leaves):
        text = b"".join(leaf.data or b"" for leaf in leaves).decode(errors="ignore")
        return words in "".join(text.replace("\ufffd", "").split())
    return any(OPENS.get(leaf.control) == "turn" for leaf in leaves[:3])


def _other_vocabulary(tok: Tokenizer, reply: dict[str, Any]) -> TokenlabError:
    model = reply.get("model", "MODEL")
    error = OtherVocabulary(
        f"The ids in this reply do not fit the vocabulary of {tok.name}.",
        f"Dissect them with the model's own: tl.chat.Ollama().vocabulary({model!r:.200}).",
    )
    error.model = str(reply.get("model", ""))[:200]
    return error


def _finished_reply(lines: list[dict[str, Any]]) -> dict[str, Any]:
    for line in lines:
        if "error" in line:
            raise TokenlabError(
                f"This is an error from Ollama: {line['error']!s:.300}.", "Ask again."
            )
    if lines[-1].get("done") is False:
        raise TokenlabError("The stream is cut off.", 'Paste it up to the line with "done": true.')
    try:
        return whole_reply(lines)
    except (TypeError, AttributeError):
        raise TokenlabError(
            "This JSON is not as Ollama writes it.", "Paste it unchanged."
        ) from None
