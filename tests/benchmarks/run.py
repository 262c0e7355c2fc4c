"""Time tokenlab beside the Rust and C++ tools, and print tables in Markdown.

python -m tests.benchmarks.run [--only WORD] [--repeats N] [--tokenizers-1 PYTHON] [--release]

--tokenizers-1 also races `tokenizers` 1.0, from an environment of its own. The tools take turns.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path
from types import SimpleNamespace

from tests.benchmarks.texts import write_texts
from tests.released.releases import LATEST, checkout
from tokenlab.sources.store import locate

THREADS = ["RAYON_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"]
QUIET = {"TOKENIZERS_PARALLELISM": "false", "TQDM_DISABLE": "1", **dict.fromkeys(THREADS, "1")}
NEWER, RELEASE = "tokenizers 1.0", f"tokenlab {LATEST}"


def model(name, file="tokenizer.json"):
    return {"model": str(locate(name) / file)}


def races():
    """(title, job, arguments, rivals). Each runs on English, multilingual and Chinese text."""
    both = ["tokenizers", NEWER]
    yield "Train BPE, 4,096", "train", {"scheme": "bpe", "size": 4096}, ["tokenizers", "rustbpe"]
    yield "Train Unigram, 4,096", "train", {"scheme": "unigram", "size": 4096}, ["sentencepiece"]
    yield (
        "Encode, cl100k_base",
        "encode",
        model("cl100k_base", "cl100k_base.tiktoken"),
        ["tiktoken"],
    )
    for name in ("gpt2", "gemma-4", "qwen3"):
        yield f"Encode, {name}", "encode", model(name), both
    yield "Encode, t5", "encode", model("t5", "spiece.model"), ["sentencepiece"]


class Benchmark:
    def __init__(self, options, texts):
        self.options, self.texts = options, {name: str(path) for name, path in texts.items()}

    def once(self, tool, job, arguments):
        python = self.options.tokenizers_1 if tool == NEWER else sys.executable
        script = Path(__file__).with_name("jobs.py")
        command = [python, script, f"{tool.split()[0]}_{job}", json.dumps(arguments)]
        settings = os.environ | QUIET
        if tool == RELEASE:
            folder = Path(self.texts["English"]).parent
            release = checkout(LATEST, SimpleNamespace(getbasetemp=lambda: folder))
            settings["PYTHONPATH"] = str(release)
        return json.loads(subprocess.check_output(command, env=settings).splitlines()[-1])

    def best(self, *runs, repeats=None):
        """The best (seconds, megabytes, checksum) of each run. They take turns, to share noise."""
        rounds = [[self.once(*run) for run in runs] for _ in range(repeats or self.options.repeats)]
        return [min(results) for results in zip(*rounds)]

    def wanted(self, title):
        return self.options.only.lower() in title.lower()

    def race(self, title, job, arguments, rivals, our_job=None, repeats=None):
        if not self.wanted(title):
            return
        rivals = [rival for rival in rivals if rival != NEWER or self.options.tokenizers_1]
        runs = [("tokenlab", our_job or job, arguments), *((r, job, arguments) for r in rivals)]
        if self.options.release and job != "audit":
            rivals.append(RELEASE)
            runs.append((RELEASE, our_job or job, arguments))
        ours, *theirs = self.best(*runs, repeats=repeats)
        cells = [
            f"**{ours[0] / seconds:.2f}×** {rival} ({seconds:.2f} s, {megabytes:.0f} MB)"
            + ("" if checksum == ours[2] else ", WITH ANOTHER RESULT")
            for rival, (seconds, megabytes, checksum) in zip(rivals, theirs)
        ]
        row(title, f"{ours[0]:.3f} s, {ours[1]:.0f} MB", "; ".join(cells))

    def run(self):
        header("Work", "tokenlab", "Our time over theirs")
        for title, job, arguments, rivals in races():
            for text in ("English", "multilingual", "Chinese"):
                self.race(f"{title}, {text}", job, arguments | {"text": self.texts[text]}, rivals)
        for text in ("Japanese prose", "Chinese prose"):
            arguments = model("gemma-4") | {"text": self.texts[text]}
            self.race(f"Encode, gemma-4, {text}", "encode", arguments, ["tokenizers", NEWER])
        self.race("Load gemma-4", "load", model("gemma-4"), ["tokenizers", NEWER])
        for name, text in product(("smollm2", "qwen3", "gemma-4"), ("English", "Chinese")):
            arguments = model(name) | {"text": self.texts[text]}
            self.race(f"Extend {name} by 1,000, {text}", "extend", arguments, [], repeats=1)
        large = {"scheme": "bpe", "size": 32_000, "text": self.texts["100 MB"]}
        rivals = ["tokenizers", "rustbpe"]
        self.race("Train BPE, 32,000, 100 MB", "train", large, rivals, "train_command", repeats=1)
        for count in (1_000, 10_000):
            arguments = {"text": self.texts["English"], "count": count}
            self.race(f"Audit {count:,} conversations", "audit", arguments, [], repeats=1)
        self.race("`import tokenlab`", "import", {}, [])
        for text in ("English", "Chinese"):
            self.race(f"A key press, {text}", "key_press", {"text": self.texts[text]}, [])
        header("Growth", "Ten times the text", "One word ten times as long")
        for title, job, arguments, _ in races():
            if self.wanted(f"Growth: {title}"):
                names = ["text", "text × 10", "word", "word × 10"]
                runs = [("tokenlab", job, arguments | {"text": self.texts[name]}) for name in names]
                text, texts, word, words = (result[0] for result in self.best(*runs))
                row(title, f"{texts / text:.1f}×", f"{words / word:.1f}×")


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="only rows whose title holds this")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--tokenizers-1", help="the Python of an environment with tokenizers 1.0")
    parser.add_argument("--release", action="store_true", help=f"race {RELEASE} too")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        paths = write_texts(Path(folder))
        print(", ".join(f"{name}: {p.stat().st_size / 1e6:.2f} MB" for name, p in paths.items()))
        Benchmark(options, paths).run()
