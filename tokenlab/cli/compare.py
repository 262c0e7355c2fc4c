"""The command `compare`."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

from wcwidth import wcswidth

from tokenlab.cli.options import add_corpus_options, chosen_tokenizer, matching_files, printable
from tokenlab.errors import TokenlabError
from tokenlab.files import write_whole
from tokenlab.measure.comparison import Measures, compare_documents, percent, save_csv
from tokenlab.progress import progress
from tokenlab.sources.corpus import stream_corpus

HEADER = ["Tokenizer", "Tokens", "Bytes/token", "Tokens/word", "Tokens/char", "Text lost", ""]
FILES = ("comparison.csv", "comparison.png")


def compare_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="text, JSONL, JSON or CSV, or a folder of them")
    names = "such as gpt2 qwen3; it takes all the words that follow, so name the files first"
    add("-t", "--tokenizer", action="extend", nargs="+", required=True, metavar="NAME", help=names)
    add("--out", type=Path, metavar="DIR", help=f"also write {' and '.join(FILES)} there")
    add("--overwrite", action="store_true", help="replace those files")
    add_corpus_options(parser)


def compare(args: argparse.Namespace) -> None:
    """Find the tokenizer that suits your text.

    Each FILE gets a table. Fewer tokens are better, but only if no text is lost.
    """
    targets = [args.out / name for name in FILES] if args.out else []
    for target in targets:
        if target.exists() and not args.overwrite:
            raise TokenlabError(f"{target} exists.", "Choose another --out, or add --overwrite.")
    toks, rows = [chosen_tokenizer(name) for name in args.tokenizer], []
    for file in dict.fromkeys(matching_files(args.files)):
        documents = stream_corpus(file, args.limit, args.encoding, pattern=None, field=args.field)
        found = compare_documents(toks, file, progress(documents, "Counting"))
        print(printable(file), *_table(found), "", sep="\n")
        rows += found
    if any(row.tokens_per_word is None for row in rows):
        print("There is no number per word where spaces do not mark words.")
    if targets:
        _save(rows, *targets)
        print(f"Wrote {targets[0]} and {targets[1]}")


def _table(rows: Sequence[Measures]) -> Iterator[str]:
    lines = [HEADER]
    for row in rows:
        ratios = row.bytes_per_token, row.tokens_per_word, row.tokens_per_char
        numbers = ["-" if ratio is None else f"{ratio:.2f}" for ratio in ratios]
        lost = percent(row.share_lost) if row.loses_text else "none"
        verdict = "best" if row.best else ""
        lines.append([printable(row.tokenizer), f"{row.tokens:,}", *numbers, lost, verdict])
    widths = [max(map(wcswidth, column)) for column in zip(*lines)]
    for name, *cells in lines:
        padding = " " * (widths[0] - wcswidth(name))
        yield "  ".join(["", name + padding, *map(str.rjust, cells, widths[1:])]).rstrip()


def _save(rows: Sequence[Measures], table: Path, plot: Path) -> None:
    import matplotlib

    matplotlib.use("Agg")  # no window
    from tokenlab.views.kit.plots import figure_bytes, plot_style
    from tokenlab.views.measures import token_bars

    plot_style()
    figure = token_bars(rows, "Tokens for the same files: fewer is better")
    write_whole(plot, figure_bytes(figure, dpi=150))
    save_csv(rows, table, overwrite=True)
