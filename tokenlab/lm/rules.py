"""Six rules for a new token. Each function returns what is wrong, or "" if nothing is."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tokenlab.errors import TokenlabError
from tokenlab.formats.reading import read_tokenizer
from tokenlab.lm.batching import IGNORE, Batch, Sample, chat_sample, check_batch, pair_sample
from tokenlab.lm.checkpoints import read_settings
from tokenlab.lm.checks import whole_numbers
from tokenlab.lm.new_weights import added_ids
from tokenlab.pipeline.tokenizer import Tokenizer
from tokenlab.pipeline.tokens import Token


class Finding(NamedTuple):
    number: int
    rule: str
    problem: str  # "" if the rule is kept


class Uses(NamedTuple):
    """How often the examples have the model read the token, write it, and end a reply with it."""

    read: int
    written: int
    last: int


def check_new_token(
    token: str,
    *,
    old: Tokenizer,
    new: Tokenizer,
    examples: Iterable[Any],
    batch: Batch,
    stop_ids: Sequence[int],
    folder: str | os.PathLike[str],
) -> list[Finding]:
    """A finding for each of the six rules.

    The `examples`, conversations or (prompt, reply) pairs, show what the token is meant for.
    `batch` is what was made of them for training, and `folder` is where the model was saved.
    """
    added_ids(old, new)
    entry = new.token(new.token_id(token))
    check_batch(batch)
    samples = [intended(new, example) for example in examples]
    uses = count_uses(entry.id, samples)
    spelled = any(entry.text in new.decode(sample.ids) for sample in samples)
    stops = whole_numbers(stop_ids, "stop_ids", (0, 1)).ravel().tolist()
    problems = {
        "Its attention mask is 1": attended(entry, batch),
        "Its label is -100 unless the model must emit it": labelled(entry, batch, uses),
        "Only a true terminator is a stop id": stopping(entry, stops, uses),
        "The template changes only if the protocol does": templated(old, new),
        "The tokenizer is saved with the model or adapter": saved(entry, new, Path(folder)),
        "It appears in the data": appears(entry, batch, uses, spelled),
    }
    return [Finding(number, *pair) for number, pair in enumerate(problems.items(), start=1)]


def intended(tok: Tokenizer, example: Any) -> Sample:
    match example:
        case (str(prompt), str(reply)):
            return pair_sample(tok, prompt, reply, allow_special=True)
        case [{"role": _}, *_]:
            return chat_sample(tok, example)
    raise TokenlabError(
        f"An example must be a list of messages or a (prompt, reply) pair, not {example!r:.40}."
    )


def count_uses(token_id: int, samples: list[Sample]) -> Uses:
    read = written = last = 0
    for sample in samples:
        for here, label, following in zip(sample.ids, sample.labels, [*sample.labels[1:], IGNORE]):
            if label == token_id:
                written += 1
                if following == IGNORE:
                    last += 1
            elif here == token_id and label == IGNORE:
                read += 1
    return Uses(read, written, last)


def places(count: int) -> str:
    return "1 place" if count == 1 else f"{count} places"


def attended(token: Token, batch: Batch) -> str:
    masks = batch.attention_mask[(batch.ids == token.id) & (batch.sample_index >= 0)]
    if hidden := (masks == 0).sum():
        return f"Its mask is 0 in {hidden} of {places(len(masks))}, so no token can read it there."
    return ""


def labelled(token: Token, batch: Batch, uses: Uses) -> str:
    labels = batch.labels[(batch.ids == token.id) & (batch.position_ids > 0)]
    taught, skipped = (labels != IGNORE).sum(), (labels == IGNORE).sum()
    if taught > uses.written:
        return f"It has a label in {places(taught)}, but the replies write it in {uses.written}."
    if uses.written and (skipped > uses.read or (skipped and not taught)):
        return f"The replies write it in {places(uses.written)}, but it has a label in {taught}."
    return ""


def stopping(token: Token, stop_ids: list[int], uses: Uses) -> str:
    if token.id not in stop_ids:
        ends_replies = token.special and 0 < uses.last == uses.written
        return "It ends replies but is not a stop id, so they do not stop." if ends_replies else ""
    if early := uses.written - uses.last:
        return f"It is a stop id, so it cuts off replies that should go on, in {places(early)}."
    if not token.special:
        return "It is a stop id, but it is an ordinary word: any reply that uses it would end."
    return "" if uses.written else "It is a stop id, but no reply ends with it."


def templated(old: Tokenizer, new: Tokenizer) -> str:
    if new.chat_template == old.chat_template:
        return ""
    known = {token.content for token in old.added if token.special}
    markers = [token.content for token in new.added if token.special and token.content not in known]
    # A template may write a marker through a setting, such as eos_token.
    names = markers + [key for key, value in new.config.items() if value in markers]
    if any(name in (new.chat_template or "") for name in names):
        return ""
    return "The template changed, but writes no new special token. Keep the old template."


def saved(token: Token, new: Tokenizer, folder: Path) -> str:
    if not any([*folder.glob("*.safetensors"), *folder.glob("*model*.bin")]):
        return "The folder holds no model or adapter."
    try:
        found = read_tokenizer(folder)
    except TokenlabError:
        return "The folder holds no tokenizer that opens. Save the new one there."
    ids = found.encode(token.text, allow_special=True)
    if ids != new.encode(token.text, allow_special=True):
        return f"The saved tokenizer gives {ids} for it, not [{token.id}]. Save the new one."
    if found.token(token.id).special != token.special or found.chat_template != new.chat_template:
        return "The saved tokenizer has other special tokens or another template. Save the new one."
    if (folder / "config.json").is_file():
        rows = read_settings(folder / "config.json").get("vocab_size")
        if isinstance(rows, int) and rows <= token.id:
            return f"The saved model has no row {token.id}. Resize it, then save it again."
    return ""


def appears(token: Token, batch: Batch, uses: Uses, spelled: bool) -> str:
    if ((batch.ids == token.id) & (batch.sample_index >= 0)).any():
        return ""
    if uses.read or uses.written:
        return (
            "The examples use it, but its id is not in the batch. Encode them with the new "
            "tokenizer, allow special tokens if it is one, and look at what truncation dropped."
        )
    if spelled and not token.special:
        return (
            "The examples spell it, but never as this token. A longer added token may cover it, "
            "or it is a marker of the template, which a user, the system or a tool cannot write."
        )
    if spelled:
        return (
            "The examples spell it, but it stays plain text: it is special, and in a "
            "conversation only the template writes such tokens. Add a word as an ordinary token."
        )
    return "No example uses it, so nothing can teach the model what it means."
