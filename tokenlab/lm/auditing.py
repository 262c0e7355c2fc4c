"""Look at a batch as the model gets it, and name the faults that spoil a fine-tune."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from tokenlab.errors import TokenlabError
from tokenlab.lm.audit_rows import LOOKS_LIKE_A_MARKER, Protocol, Row, read_rows
from tokenlab.lm.batching import IGNORE, Sample
from tokenlab.pipeline.tokenizer import Tokenizer
from tokenlab.pipeline.tokens import Drawn
from tokenlab.sources.models import load

# Each kind, and its usual fix.
FIXES = {
    "double_bos": "The template prints the BOS. Tokenize its text with add_special_tokens=False.",
    "stop_not_learned": "Check three things: the answer's labels reach as far as its stop token; "
    "padding is found by the attention mask, not by id; and max_length does not cut the row.",
    "double_stop": "The template prints the stop token. Do not add eos_token to its text.",
    "no_labels": "If the prompt fills the row, raise max_length or drop the row. If not, the code "
    "that looks for the answer does not find it: check the marker that it looks for.",
    "shifted_labels": "The model shifts the labels itself. Give it labels equal to input_ids.",
    "padding_learned": "Set the label to -100 wherever attention_mask is 0.",
    "marker_as_text": "Use the model's own template and tokenizer, and split_special_tokens=False. "
    "A new marker must first be added as a special token.",
}


class Fault(NamedTuple):
    kind: str
    place: int  # in its row
    evidence: str


class Finding(NamedTuple):
    kind: str
    rows: list[int]  # counted from 0
    evidence: str  # from the first of them
    fix: str
    example: Sample  # that row
    place: int  # where to look in it

    @property
    def message(self) -> str:
        return f"Row {self.rows[0]}: {self.evidence} {self.fix}"

    def __repr__(self) -> str:
        return f"{self.kind} in {len(self.rows):,} of the rows. {self.message}"


class Findings(list[Finding], Drawn):
    """A list of findings that a notebook draws, each with its row."""

    view = "findings"
    tok: Tokenizer
    first_row: Sample

    def __str__(self) -> str:
        return "\n".join(map(repr, self)) or "No findings."


def audit(tok: Any, batch: Any, stop_ids: Iterable[int] | int | None = None) -> Findings:
    """The faults in a batch: a mapping with input_ids, and perhaps labels and attention_mask.

    `tok` is ours, or a library's live object. `stop_ids` are the ids at which generation will stop.
    By default they are the eos_token, and the token with which the template ends an answer.
    """
    if not isinstance(tok, Tokenizer):
        tok = load(tok)
    protocol = Protocol(tok, stop_ids)
    rows = read_rows(batch, protocol)
    is_stream = _is_stream([sample for row in rows for _, sample in row.samples()], protocol)
    longest = max(row.end - row.start for row in rows)
    by_kind: dict[str, dict[int, Fault]] = defaultdict(dict)
    for number, row in enumerate(rows):
        for fault in faults_in(row, protocol, is_stream, row.end - row.start == longest):
            by_kind[fault.kind].setdefault(number, fault)
    findings = Findings()
    findings.tok, findings.first_row = tok, rows[0].whole
    for kind in filter(by_kind.__contains__, FIXES):
        numbers = list(by_kind[kind])
        first, example = by_kind[kind][numbers[0]], rows[numbers[0]].whole
        findings.append(Finding(kind, numbers, first.evidence, FIXES[kind], example, first.place))
    return findings


def faults_in(
    row: Row, protocol: Protocol, is_stream: bool = False, is_full: bool = True
) -> Iterator[Fault]:
    """`is_stream` says that one long text was cut into rows, so a full row may end anywhere."""
    is_shifted = _is_shifted(row.whole.cut(row.start, row.end))
    if is_shifted:  # the other checks of labels would only repeat this one
        yield Fault("shifted_labels", row.start, "The labels are the ids, moved by one place.")
    elif learned := [at for at in _padding(row) if row.whole.labels[at] != IGNORE]:
        yield Fault("padding_learned", learned[0], f"{len(learned):,} pad positions have a label.")
    samples = row.samples()
    is_a_leftover = is_stream and not is_full
    if not (is_a_leftover or any(_has_labels(sample) for _, sample in samples)):
        yield Fault("no_labels", max(row.end - 1, 0), "Every label is -100, so nothing is trained.")
    for start, sample in samples:
        faults = [*_double_bos(sample, protocol), *_markers_as_text(sample, protocol)]
        if not is_shifted:
            stop_is_text = any(fault.kind == "marker_as_text" for fault in faults)
            may_go_on = stop_is_text or (is_stream and is_full)
            # The last one first, since earlier ones may end a user's turn and not an answer.
            faults += reversed([*_stops_not_learned(sample, protocol, may_go_on)])
            faults += _double_stops(sample, protocol, is_packed=is_stream or len(samples) > 1)
        if not (is_stream or _has_labels(sample)):
            faults.append(Fault("no_labels", 0, "One of its packed samples has no label."))
        yield from (fault._replace(place=start + fault.place) for fault in faults)


def _padding(row: Row) -> list[int]:
    return [*range(row.start), *range(row.end, len(row.whole))]


def _has_labels(sample: Sample) -> bool:
    return any(label != IGNORE for label in sample.labels[1:])  # the loss never uses the first


def _is_shifted(sample: Sample) -> bool:
    ids, labels = sample.ids, sample.labels
    in_place = sum(map(int.__eq__, ids, labels))
    moved = max(sum(map(int.__eq__, ids[1:], labels)), sum(map(int.__eq__, ids, labels[1:])))
    labelled = sum(label != IGNORE for label in labels)
    if 2 * max(in_place, moved) < labelled - 1:
        raise TokenlabError(
            "Most labels are neither their own token nor its neighbour.",
            "The audit is for a model that predicts the next token, with -100 for no loss.",
        )
    return moved > in_place and in_place < labelled


def _double_bos(sample: Sample, protocol: Protocol) -> Iterator[Fault]:
    if protocol.bos is not None and sample.ids[:2] == [protocol.bos] * 2:
        yield Fault("double_bos", 0, f"It starts with {protocol.text(sample.ids[:1])} twice.")


def _markers_as_text(sample: Sample, protocol: Protocol) -> Iterator[Fault]:
    """Someone may quote a marker. So it counts only in a row that lacks the real thing."""
    is_chat = protocol.turn_end is not None and protocol.turn_end in sample.ids
    whole_text = protocol.text(sample.ids)
    missing = [text for text, token_id in protocol.markers.items() if token_id not in sample.ids]
    if is_chat:
        missing = [text for text in missing if protocol.markers[text] in protocol.printed]
    elif len(foreign := LOOKS_LIKE_A_MARKER.findall(whole_text)) > 1:
        missing += [text for text in foreign if text not in protocol.plain_markers]
    # The template may have printed the real stop token, and the user's code the last one as text.
    last = next((i for i in reversed(sample.ids) if not protocol.is_space(i)), None)
    if last not in protocol.added:
        stops = (text for text, token_id in protocol.markers.items() if token_id in protocol.stops)
        missing += filter(whole_text.rstrip().endswith, stops)
    for place, marker in spelled_out(sample, protocol, missing):
        yield Fault("marker_as_text", place, f"{marker} is spelled in ordinary tokens.")


def spelled_out(
    sample: Sample, protocol: Protocol, markers: Iterable[str]
) -> Iterator[tuple[int, str]]:
    """Where ordinary tokens spell one of the markers."""
    place, markers = 0, list(dict.fromkeys(markers))
    for is_added, group in groupby(sample.ids, key=protocol.added.__contains__):
        ids = list(group)
        text = "" if is_added else protocol.text(ids)
        for marker in (marker for marker in markers if marker in text):
            yield place + len(protocol.tok.encode(text.partition(marker)[0])), marker
        place += len(ids)


def _stops_not_learned(sample: Sample, protocol: Protocol, may_go_on: bool) -> Iterator[Fault]:
    """After each stretch of labels, the next stop token must have a label too."""
    ids, labels = sample.ids, sample.labels
    words = [at for at in range(1, len(ids)) if not protocol.is_space(ids[at])]
    unfinished = None  # the last labelled token of an answer that has not stopped yet
    for at in words:
        if ids[at] in protocol.stops:
            if unfinished is not None and labels[at] == IGNORE:
                evidence = f"The stop token {protocol.text([ids[at]])} has no label."
                if ids[at] == protocol.pad:
                    evidence += " It is also the pad token, which may or may not be the cause."
                yield Fault("stop_not_learned", at, evidence)
            unfinished = None
        elif labels[at] != IGNORE:
            unfinished = None if _hands_over(ids[at], protocol) else at
    if unfinished is None or may_go_on or not _holds_an_answer(sample, protocol):
        return
    is_only_a_prompt = protocol.is_chat(ids) and protocol.text(ids).rstrip().endswith(
        protocol.before_reply
    )
    if not is_only_a_prompt:
        yield Fault("stop_not_learned", unfinished, "An answer ends with no stop token after it.")


def _hands_over(token_id: int, protocol: Protocol) -> bool:
    """Whether it is a special token that plain turns lack, such as the end of a tool call."""
    is_special = token_id in protocol.added and protocol.added[token_id].special
    return is_special and token_id not in protocol.printed and token_id not in protocol.own_stops


def _double_stops(sample: Sample, protocol: Protocol, is_packed: bool) -> Iterator[Fault]:
    ids, stops = sample.ids, protocol.stops | protocol.own_stops
    by_the_template = set(pairwise(i for i in protocol.printed if not protocol.is_space(i)))
    words = [at for at in range(len(ids)) if not protocol.is_space(ids[at])]
    for first, second in pairwise(words):
        pair = ids[first], ids[second]
        if set(pair) <= stops and pair not in by_the_template and sample.labels[second] != IGNORE:
            goes_on = second != words[-1]
            is_packed |= goes_on
            # In a packed row, another token may stand between two conversations.
            separates = is_packed and (pair[0] != pair[1] or pair[1] == protocol.bos)
            if not separates and _holds_an_answer(sample, protocol):
                names = " and then ".join(protocol.text([token_id]) for token_id in pair)
                yield Fault("double_stop", second, f"An answer ends with {names}.")


def _holds_an_answer(sample: Sample, protocol: Protocol) -> bool:
    """Plain pre-training text has neither turns nor a prompt, and may end anywhere."""
    return protocol.is_chat(sample.ids) or bool(_prompt(sample, protocol))


def _prompt(sample: Sample, protocol: Protocol) -> list[int]:
    """The places of ordinary tokens with no label. A document's first token never has one."""
    return [
        at
        for at in range(1, len(sample))
        if sample.labels[at] == IGNORE
        and not {sample.ids[at], sample.ids[at - 1]} & protocol.added.keys()
    ]


def _is_stream(samples: list[Sample], protocol: Protocol) -> bool:
    """Whether some sample holds several conversations, or starts in the middle of one."""
    if protocol.bos_starts_a_text and any(protocol.bos in sample.ids[2:] for sample in samples):
        return True
    midway = [sample for sample in samples if sample.ids[0] not in protocol.first_ids]
    if midway and any(protocol.is_chat(sample.ids) for sample in samples):
        return True
    prompts = ((sample, _prompt(sample, protocol)) for sample in midway)
    return any(prompt and _has_labels(sample.cut(0, prompt[0])) for sample, prompt in prompts)
