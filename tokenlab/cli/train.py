"""The command `train`."""

import argparse
import re
import secrets
import tempfile
import warnings
from pathlib import Path

from tokenlab.cli.options import add_corpus_options, matching_files
from tokenlab.errors import TokenlabError
from tokenlab.files import user_path
from tokenlab.formats.saving import TOKENIZER_FILES
from tokenlab.pipeline.patterns import NAMED
from tokenlab.pipeline.training import train_bpe, train_unigram
from tokenlab.sources.corpus import stream_corpus

TRAINERS = {"bpe": train_bpe, "unigram": train_unigram}


def train_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="text to learn from")
    add("--vocab-size", type=int, required=True, metavar="N", help="entries, special ones too")
    add("--out", required=True, metavar="DIR", help="the folder to save in")
    add("--scheme", choices=TRAINERS, default="bpe", help="the algorithm (default: bpe)")
    add("--pattern", default="gpt2", help="gpt2 (the default), gpt4, none, or a regular expression")
    special = "special tokens; it takes all the words that follow, so name the files first"
    add("--special", action="extend", nargs="+", default=[], metavar="TOKEN", help=special)
    add_corpus_options(parser)
    add("--overwrite", action="store_true", help="replace a tokenizer that is already in DIR")


def train(args: argparse.Namespace) -> None:
    """Train a tokenizer on your own files, and save it.

    A FILE is plain text, JSONL, JSON, CSV, or a folder of them. The result opens in tl.load, in
    `tokenizers` and in AutoTokenizer.from_pretrained.
    """
    trainer, pattern = TRAINERS[args.scheme], _pattern(args.pattern)
    if not args.out:
        raise TokenlabError("--out is empty. Name a folder.")
    out = user_path(args.out)
    files = matching_files(args.files)
    _check_folder(out, list(map(user_path, files)), args.overwrite)
    # A rehearsal on one word finds settings that cannot be saved, before the long wait.
    with warnings.catch_warnings(action="ignore"), tempfile.TemporaryDirectory() as scratch:
        trainer("word", args.vocab_size, pattern, args.special).save(scratch)
    documents = stream_corpus(files, args.limit, args.encoding, pattern, args.special, args.field)
    tokenizer = trainer(documents, args.vocab_size, pattern, args.special)
    tokenizer.save(out, overwrite=args.overwrite)
    print(f"Saved a {tokenizer.name} tokenizer of {tokenizer.vocab_size:,} tokens in {out}")
    print(f"Open it with tl.load({out.as_posix()!r})")


def _pattern(given: str) -> str | None:
    if given.lower() == "none":
        return None
    if given not in NAMED and re.fullmatch(r"[\w-]*", given):  # a valid expression, but a slip
        raise TokenlabError(
            f"There is no pattern named {given!r}. Use gpt2, gpt4, none or a regular expression."
        )
    return given


def _check_folder(out: Path, inputs: list[Path], overwrite: bool) -> None:
    nearest = next(folder for folder in [out, *out.absolute().parents] if folder.exists())
    # Not with tempfile, which on Windows meets a refusal by trying other names, for hours.
    trial = nearest / f".{secrets.token_hex(8)}.part"
    try:
        trial.touch()
        trial.unlink()
    except OSError as error:
        cause = error.strerror if nearest.is_dir() else f"{nearest} is a file"
        raise TokenlabError(f"Cannot save into {out}: {cause}. Choose another --out.") from None
    for old in (out / name for name in TOKENIZER_FILES if (out / name).exists()):
        if any(old.resolve().is_relative_to(path.resolve()) for path in inputs):
            raise TokenlabError(
                f"{old} would be read as text, and then replaced. Choose an --out that is apart "
                "from your text."
            )
        if not overwrite:
            raise TokenlabError(
                f"{out} already holds {old.name}. Choose another --out, or add --overwrite."
            )
