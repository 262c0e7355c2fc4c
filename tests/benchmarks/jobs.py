"""One measurement, in a process of its own, so that every cache is cold.

Each job prepares, untimed, and returns the work to time. Imports are inside the jobs, as this
file also runs in an environment that holds nothing but another version of `tokenizers`.

Encoding takes the text as one string, after loading (which builds each tool's tables) and one
short text. Training reads it line by line; our 100 MB row is the whole `tokenlab train` command.
A key press redraws the playground for 2,000 characters.
"""

import base64
import io
import json
import resource
import sys
import time
import zlib
from pathlib import Path

FOUR = ["BPE", "Unigram", "o200k_base", "gemma-4"]  # the tokenizers ticked for a key press


def read(path):
    return Path(path).read_text(encoding="utf-8")


def lines(path):
    with Path(path).open(encoding="utf-8") as file:
        yield from file


def tokenlab_train(text, scheme, size):
    import tokenlab as tl
    from tokenlab.progress import progress

    progress(None, "imports tqdm")
    train = {"bpe": tl.train_bpe, "unigram": tl.train_unigram}[scheme]
    return lambda: train(lines(text), size).vocab_size


def tokenlab_train_command(text, scheme, size):
    import tempfile

    from tokenlab.cli import main

    def train():
        with tempfile.TemporaryDirectory() as folder:
            assert main(["train", text, f"--vocab-size={size}", f"--out={folder}"]) == 0
        return size

    return train


def tokenizers_train(text, scheme, size):
    from tokenizers import ByteLevelBPETokenizer

    def train():
        tok = ByteLevelBPETokenizer()
        tok.train_from_iterator(lines(text), size, min_frequency=0, show_progress=False)
        return tok.get_vocab_size()

    return train


def rustbpe_train(text, scheme, size):
    import rustbpe

    from tokenlab.pipeline.patterns import GPT2

    def train():
        tok = rustbpe.Tokenizer()
        tok.train_from_iterator(lines(text), size, pattern=GPT2)
        return len(tok.get_mergeable_ranks())

    return train


def sentencepiece_train(text, scheme, size):
    import sentencepiece

    def train():
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=lines(text),
            model_writer=io.BytesIO(),
            vocab_size=size,
            byte_fallback=True,
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            add_dummy_prefix=False,
            max_sentence_length=1 << 20,
            num_threads=1,
            minloglevel=2,
        )
        return size

    return train


def tokenlab_load(model):
    from tokenlab.formats.reading import read_tokenizer

    return lambda: read_tokenizer(Path(model)).encode("Ready.")


def tokenizers_load(model):
    import tokenizers  # noqa: F401

    return lambda: _tokenizers_encoder(model)("Ready.")


def _tokenizers_encoder(model):
    from tokenizers import Tokenizer

    tok = Tokenizer.from_file(model)
    tok = tok.compile() if hasattr(tok, "compile") else tok  # version 1.0
    return lambda text: tok.encode(text, add_special_tokens=False).ids


def _encoding(encode, path):
    text = read(path)
    encode("Ready, 好.")  # any tool may compile its patterns at first use
    return lambda: encode(text)


def tokenlab_encode(text, model):
    import tokenlab as tl

    tok = tl.load(model)
    return _encoding(lambda text: tok.encode(text, allow_special=True), text)


def tokenizers_encode(text, model):
    return _encoding(_tokenizers_encoder(model), text)


def tiktoken_encode(text, model):
    from tiktoken import Encoding
    from tiktoken_ext import openai_public

    ranks = {base64.b64decode(a): int(b) for a, b in map(str.split, lines(model))}
    openai_public.load_tiktoken_bpe = lambda *_, **__: ranks  # our copy, so nothing downloads
    return _encoding(Encoding(**getattr(openai_public, Path(model).stem)()).encode_ordinary, text)


def sentencepiece_encode(text, model):
    from sentencepiece import SentencePieceProcessor

    return _encoding(SentencePieceProcessor(model_file=model, num_threads=1).encode, text)


def tokenlab_extend(text, model):
    import tokenlab as tl

    tok = tl.load(model)
    return lambda: tl.extend_bpe(tok, lines(text), 1000).vocab_size


def tokenlab_audit(text, count):
    import contextlib
    from itertools import cycle

    from tokenlab.cli import main

    speeches, data = cycle(read(text).split("\n\n")), Path(text).with_name(f"{count}.jsonl")
    with data.open("w", encoding="utf-8") as file:
        for _ in range(count):
            turns = [
                {"role": role, "content": next(speeches)} for role in ["user", "assistant"] * 2
            ]
            print(json.dumps({"messages": turns}), file=file)

    def audit():
        with contextlib.redirect_stdout(io.StringIO()) as report:
            main(["audit", str(data), "--tokenizer", "smollm2"])
        assert f"Rows: {count:,}" in report.getvalue()

    return audit


def tokenlab_import():
    return lambda: __import__("tokenlab").Tokenizer.__name__  # names load at first use


def tokenlab_key_press(text):
    from tokenlab import views

    panel, typed = views.playground(ticked=FOUR), read(text)[:2000]
    panel.controls["text"].value = typed[:-1]
    return lambda: panel.controls["text"].set_trait("value", typed)


def peak_megabytes():
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, ru_maxrss starts from the parent's peak
        return int(read(status).split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


if __name__ == "__main__":
    work = globals()[sys.argv[1]](**json.loads(sys.argv[2]))
    start = time.process_time()
    result = work()
    seconds, megabytes = time.process_time() - start, peak_megabytes()
    print(json.dumps([seconds, megabytes, zlib.crc32(repr(result).encode())]))
