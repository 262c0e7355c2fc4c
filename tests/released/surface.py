"""Describe a name or a command as its callers see it, to compare two releases."""

import argparse
import inspect
import pkgutil
from importlib import import_module

import tokenlab as tl
from tokenlab import chat, lm, measure, views
from tokenlab.exercises import Exercise

BYTES = tl.ByteTokenizer()
HI = [{"role": "user", "content": "Hi"}]


def dissection():
    return chat.dissect(chat.stand_in.chatml_stand_in(), HI)


def ollama_reply():
    return inspect.signature(chat.Ollama.generate).return_annotation({})


# Callers get these from us and never import their classes, so we reach them as callers do.
RESULTS = {
    "token": lambda: BYTES.token(0),
    "tokens": lambda: BYTES.tokenize("a"),
    "stages": lambda: BYTES.stages("a"),
    "stream": BYTES.stream,
    "bpe": lambda: tl.train_bpe("", 256).scheme,
    "unigram": lambda: tl.train_unigram("", 256).scheme,
    "annotation": lambda: chat.annotate(chat.stand_in.chatml_stand_in(), HI)[0],
    "dissection": dissection,
    "block": lambda: dissection().tree,
    "leaf": lambda: dissection().tree.leaves()[0],
    "event": lambda: chat.ReplyParser().push("Hi")[0],
    "parser": chat.ReplyParser,
    "tool": lambda: chat.declare(lambda: 1, "one"),
    "ollama_reply": ollama_reply,
    "measures": lambda: measure.compare([BYTES], "Hi")[0],
    "cost": lambda: measure.vocabulary_cost(measure.MODELS["GPT-2"]),
    "projection": lambda: measure.pca([[0, 1], [1, 0]]),
    "model_config": lambda: lm.random_model(9).config,
    "reply": lambda: lm.generate(lm.random_model(9), [1]),
    "step": lambda: next(lm.stream(lm.random_model(9), [1])),
    "result": lambda: Exercise("f", "", lambda rng: [], len, "").check(len),
    "panel": lambda: views.live(str),
}


def resolve(name):
    """`tokenlab.lm.toy:encode` is imported. `token:id` is a member of one of RESULTS."""
    start, _, members = name.partition(":")
    if start not in RESULTS:
        return pkgutil.resolve_name(name)
    found = RESULTS[start]()
    for member in members.split("."):
        found = getattr(found, member)
    return found


def parameters(function):
    """Each parameter as [name, kind, default], or None for what cannot be called."""
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return None
    return [
        [p.name, p.kind.name, None if p.default is p.empty else _shown(p.default)]
        for p in signature.parameters.values()
    ]


def _shown(default):
    return default.__name__ if inspect.isfunction(default) else repr(default)


def flags(command):
    """How each flag or positional argument of a subcommand is read."""
    parser = argparse.ArgumentParser()
    getattr(import_module(f"tokenlab.cli.{command}"), f"{command}_arguments")(parser)
    return {
        name: {
            "action": type(action).__name__,
            "nargs": action.nargs,
            "required": action.required,
            "choices": sorted(action.choices or []),
            "default": action.default if isinstance(action.default, str | int) else None,
        }
        for action in parser._actions
        for name in action.option_strings or [action.dest]
    }
