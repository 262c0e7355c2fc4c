"""The command `audit`."""

import argparse
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from tokenlab.chat import render
from tokenlab.cli.options import add_corpus_options, chosen_tokenizer, matching_files, printable
from tokenlab.errors import TokenlabError, at_least
from tokenlab.lm.audit_rows import ASKED, Protocol, Row
from tokenlab.lm.auditing import FIXES, faults_in, spelled_out
from tokenlab.lm.batching import IGNORE, Sample, chat_sample
from tokenlab.pipeline.tokenizer import Tokenizer
from tokenlab.progress import progress
from tokenlab.sources.corpus import stream_examples

# In a data set, a kind has another cause than in a batch.
DATA_FIXES = FIXES | {
    "stop_not_learned": "Raise --max-length, or drop or shorten these records.",
    "no_labels": "The record has no answer, or its prompt fills the row. Mend or drop it.",
    "marker_as_text": "Remove the marker from the messages. transformers would read it as the "
    "control token, and the template prints its own.",
    "bad_record": "Mend or remove these records. They are in none of the figures.",
}


def audit_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="conversations, as JSONL or JSON, or a folder")
    add("-t", "--tokenizer", required=True, metavar="NAME", help="such as qwen3, or a folder")
    add("--max-length", type=int, default=2048, metavar="N", help="tokens (default: 2048)")
    add_corpus_options(parser)


def audit(args: argparse.Namespace) -> int:
    """Check a chat data set before you fine-tune on it.

    Each conversation goes through the tokenizer's template, with loss on the assistant's tokens,
    and is cut at --max-length. A record that is plain text is taken as it is, with loss on all of
    it. The exit status is 1 if there are findings.
    """
    longest = at_least(1, args.max_length, "--max-length")
    tok = chosen_tokenizer(args.tokenizer)
    files, protocol = matching_files(args.files), Protocol(tok)
    lengths: Counter[int] = Counter()
    kinds: Counter[str] = Counter()
    trained = records = 0
    bar = progress(stream_examples(files, args.limit, args.encoding, args.field), "Auditing")
    for record in bar:
        records += 1
        faults = {}
        if isinstance(record.value, dict) and not protocol.printed:
            render(tok, [{"role": "user", "content": ASKED}])  # with no template, say so once
        try:
            samples = list(_samples(tok, record.checked()))
        except TokenlabError as error:
            samples = []
            faults["bad_record"] = str(record.fault or error)
        for sample in samples:
            lengths[len(sample)] += 1
            trained += sum(label != IGNORE for label in sample.labels[1:longest])
            faults |= _faults(sample, longest, protocol)
        for kind, evidence in faults.items():
            bar.clear()
            print(printable(f"{record.path}, line {record.line}: {kind}: {evidence}"))
        kinds.update(faults.keys())
    if not records:
        raise TokenlabError("There is no record to audit.", "Name a file that holds some.")
    print(*_summary(lengths, longest, trained, kinds), sep="\n")
    return 1 if kinds else 0


def _samples(tok: Tokenizer, example: Any) -> Iterator[Sample]:
    if isinstance(example, dict):
        answers = [example[key] for key in ("chosen", "rejected") if key in example]
        for answer in answers or [[]]:
            repeats_the_prompt = answer[: len(example["messages"])] == example["messages"]
            messages = answer if repeats_the_prompt else example["messages"] + answer
            yield chat_sample(tok, messages, tools=example["tools"])
    else:
        for text in example:
            ids = tok.encode(text, allow_special=True)
            yield Sample(ids, ids)


def _faults(sample: Sample, longest: int, protocol: Protocol) -> dict[str, str]:
    kept = sample.cut(0, longest)
    cut = f" The row is cut from {len(sample):,} tokens." if len(sample) > longest else ""
    found: dict[str, str] = {}
    for kind, _, evidence in faults_in(Row(kept, 0, len(kept), []), protocol):
        is_from_cut = kind in ("stop_not_learned", "no_labels")
        found.setdefault(kind, evidence + cut if is_from_cut else evidence)
    special = [text for text, i in protocol.markers.items() if protocol.added[i].special]
    for _, marker in spelled_out(kept, protocol, special):
        found["marker_as_text"] = f"A message holds {marker}."
    return found


def _summary(
    lengths: Counter[int], longest: int, trained: int, kinds: Counter[str]
) -> Iterator[str]:
    if kinds:
        yield ""
    if rows := lengths.total():
        kept = sum(min(length, longest) * count for length, count in lengths.items())
        cut = sum(count for length, count in lengths.items() if length > longest)
        yield f"Rows: {rows:,}"
        yield (
            f"Tokens in a row: shortest {min(lengths):,}, median {_quantile(lengths, 0.5):,}, "
            f"95th percentile {_quantile(lengths, 0.95):,}, longest {max(lengths):,}"
        )
        yield f"Trained: {trained:,} of {kept:,} tokens ({trained / max(kept, 1):.0%})"
        yield f"Rows cut at {longest:,} tokens: {cut:,} ({cut / rows:.0%})"
        yield f"Records that lose a stop token: {kinds['stop_not_learned']:,}"
    for kind, count in kinds.most_common():
        yield f"{kind} in {count:,} of the records. {DATA_FIXES[kind]}"
    if not kinds:
        yield "No findings."


def _quantile(lengths: Counter[int], share: float) -> int:
    in_order = sorted(lengths)
    so_far = zip(in_order, accumulate(lengths[length] for length in in_order))
    return next(length for length, rows in so_far if rows >= share * lengths.total())
