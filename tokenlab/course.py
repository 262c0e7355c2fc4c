"""What lessons lean on: our texts, and real models with a plan for when the network fails."""

import os
import threading
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from IPython.display import display

import tokenlab as tl
from tokenlab import browser, chat, measure
from tokenlab.errors import Unavailable
from tokenlab.progress import progress
from tokenlab.sources import DATA, recordings, store, texts
from tokenlab.sources.store import locate as folder
from tokenlab.sources.texts import KINDS, docs
from tokenlab.views.kit import note, tag

if TYPE_CHECKING:
    from tokenlab.measure.embeddings import Embeddings
    from tokenlab.pipeline.tokenizer import Tokenizer

__all__ = [
    "DATA",
    "docs",
    "embeddings",
    "folder",
    "has",
    "load",
    "progress",
    "recorded",
    "texts",
    "train_test",
]

_PACKAGES: dict[str, tuple[str, ...]] = {
    name: (name,) for name in ("sentencepiece", "tiktoken", "tokenizers")
}
_PACKAGES["torch"] = ("torch", "transformers", "peft")

# scikit-learn's k-means calls threadpoolctl, and Pyodide warns about its own version of that.
warnings.filterwarnings("ignore", "JsProxy.as_object_map", module="threadpoolctl")


def train_test(*kinds: str) -> tuple[list[str], str]:
    """Those texts as documents to train on, and every fifth, joined, to hold out for testing."""
    train: list[str] = []
    test: list[str] = []
    for kind in kinds or KINDS:
        for number, doc in enumerate(docs(kind), start=1):
            (train if number % 5 else test).append(doc)
    return train, "\n".join(test)


def has(*names: str, otherwise: str = "this cell goes on without it") -> bool:
    """Whether these downloads, tokenizer libraries, the extra "torch" or "threads" can be had.

    If not, the cell says why, how to get them, and what it does `otherwise`.
    """
    if "threads" in names and not _can_start_a_thread():
        cause = "The library's trainer needs them, and Python in a browser has none."
        _say_missing({"threads": cause}, otherwise, how=None)
        return False
    if missing := _missing(*(name for name in names if name not in (*_PACKAGES, "threads"))):
        _say_missing(missing, otherwise)
    packages = [each for name in names for each in _PACKAGES.get(name, ()) if not _installed(each)]
    if packages and browser.SITE:
        _say_missing(dict.fromkeys(packages, "This page cannot load that library."), otherwise)
    elif packages:
        why = "On a Windows computer with an Arm processor, tiktoken needs a Rust compiler."
        causes = {name: why if name == "tiktoken" else "" for name in packages}
        _say_missing(causes, otherwise, "pip install")
    return not missing and not packages


def load(name: str) -> "Tokenizer":
    """The real tokenizer. Without it, the cell says so, and gets a labelled stand-in."""
    if not (missing := _missing(name)):
        return tl.load(name)
    _say_missing(missing, "a small stand-in takes its place, and results will differ from the text")
    return replace(_stand_in(name))  # a copy, whose settings are the caller's own


def embeddings(name: str) -> "Embeddings":
    """The real model's table. Without it, the cell says so, and gets a labelled stand-in."""
    from tokenlab.measure.embeddings import table_download

    model = name.removesuffix("-slice")
    missing = _missing(model, table_download(name))
    if not missing:
        return measure.load_embeddings(name)
    _say_missing(
        missing, "vectors trained on our own texts stand in, and results will differ from the text"
    )
    return _stand_in_embeddings(model)


def _can_start_a_thread() -> bool:
    try:
        threading.Thread().start()
    except RuntimeError:
        return False
    return True


class Outcome(NamedTuple):
    value: Any  # None if it was not run, and no recording fits
    label: str  # for the title of every plot and table that shows the value


def recorded(
    name: str, work: Callable[[], Any], run: bool | Literal["if new"], **inputs: Any
) -> Outcome:
    """`work()` if we may `run` it, or else our recording of it. The cell says which.

    `inputs` are all that the result depends on: values, and the functions that `work` calls.
    With "if new", it runs only when no recording fits them.
    """
    inputs = {"work": work, **inputs}
    if os.environ.get("TOKENLAB_RECORD"):  # `python start.py refresh --record` sets it
        recordings.keep(name, inputs, work())
        run = False
    if (not run or run == "if new") and (entry := recordings.find(name, inputs)):
        display(note(tag("b", "A recording."), " We ran this earlier, with exactly these inputs."))
        return Outcome(entry["result"], "Recording")
    if run:
        return Outcome(recordings.as_plain_data(work()), "Measured now")
    display(note(tag("b", "Not run."), " We have no recording for these inputs."))
    return Outcome(None, "Not run")


def _installed(package: str) -> bool:
    try:
        return find_spec(package) is not None
    except Unavailable:  # in a browser, looking for a library fetches it
        return False


def _missing(*names: str) -> dict[str, str]:
    """Those of the downloads that cannot be had, each with the cause."""
    causes = {}
    for name in names:
        try:
            store.locate(name)
        except store.NotFetched as error:
            causes[name] = f"The cause: {error.why}."
    return causes


def _say_missing(causes: dict[str, str], result: str, how: str | None = "tokenlab fetch") -> None:
    why = "".join(f" {cause}" for cause in dict.fromkeys(causes.values()) if cause)
    advice: list[object] = []
    if browser.SITE:
        advice = [" The lesson's page on this site shows the real result."]
    elif how:
        advice = [" Get it with ", tag("code", f"{how} {' '.join(causes)}"), "."]
    place = "in this browser" if browser.SITE else "on this machine"
    display(note(tag("b", f"Not {place}: {', '.join(causes)}"), f". So {result}.{why}", *advice))


@cache
def _stand_in(name: str) -> "Tokenizer":
    if name == "gemma-4":
        return chat.stand_in.gemma_stand_in()
    if name in ("smollm2", "qwen3", "minimind"):
        tokenizer = chat.stand_in.chatml_stand_in()
    elif name in ("t5", "xlm-roberta"):
        tokenizer = tl.train_unigram(docs(), 4096)
    else:
        kinds = ("english", "code") if name in ("gpt2", "bert") else ()
        pattern = "gpt4" if name.endswith("k_base") else "gpt2"
        tokenizer = tl.train_bpe(docs(*kinds), 4096, pattern, ["<|endoftext|>"])
    return replace(tokenizer, name=f"stand-in for {name}", stand_in=True)


@cache
def _stand_in_embeddings(name: str) -> "Embeddings":
    return replace(measure.train_embeddings(_stand_in(name), docs()), name=f"stand-in for {name}")
