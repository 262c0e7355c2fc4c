import argparse
import ast
import contextlib
import inspect
import operator
import re
from importlib import import_module

import pytest

import tokenlab as tl
from tests.support import ROOT
from tokenlab import chat, course, exercises, lm, measure, views
from tokenlab.chat.tools import Tool
from tokenlab.cli.commands import COMMANDS
from tokenlab.exercises.catalog import by_lesson
from tokenlab.pipeline.decoders import StreamDecoder
from tokenlab.sources import corpus, texts

PAGES = [
    *sorted(ROOT.glob("README*.md")),
    ROOT / "data" / "README.md",
    *sorted(ROOT.glob("docs/*.md")),
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", prose)
    assert not [target for target in targets if not (page.parent / target).exists()]


def test_the_plan_for_the_course_names_real_exercises():
    page = (ROOT / "docs" / "planning.md").read_text(encoding="utf-8")
    names = {exercise.name for group in by_lesson().values() for exercise in group}
    assert len(named := set(re.findall(r"`(\w+_\w+)`", page))) > 15 and named <= names


HOMES = {
    **{
        home.__name__.rpartition(".")[2]: home
        for home in (chat, course, exercises, lm, measure, views)
    },
    **{"tl": tl, "tokenlab": tl, "corpus": corpus, "texts": texts, "stand_in": chat.stand_in},
    **{"tok": tl.Tokenizer, "emb": measure.Embeddings, "model": lm.Llama, "batch": lm.Batch},
    **{"client": chat.Ollama, "parser": chat.ReplyParser, "tool": Tool, "stream": StreamDecoder},
}
NOT_OURS = {"len", "replace", "tensor", "plt.savefig", "plt.show", "SIZE.check"}


def documented_calls(page):
    """Each call that the page writes between backticks, and whether it heads a table's row."""
    prose = re.sub(r"(?s)```.*?```", "", page.read_text(encoding="utf-8"))
    for line in prose.splitlines():
        for found in re.finditer(r"`\.?([\w.]+\([^`]*\))`", line):
            code = re.sub(r"(?<=[(,] )\*, (.*)\)", keywords_only, found[1])
            yield ast.parse(code).body[0].value, line[: found.start()].count("|") == 1


def keywords_only(match):
    return re.sub(r"(?:^|(?<=, ))(\w+)(?=,|$)", r"\1=...", match[1]) + ")"


def meanings(name):
    """What a documented name can stand for. Pages leave out the module where it is plain."""
    first, _, rest = name.partition(".")
    homes = (
        [(HOMES[first], rest)] if rest and first in HOMES else [(h, name) for h in HOMES.values()]
    )
    for home, path in homes:
        with contextlib.suppress(AttributeError):
            yield operator.attrgetter(path)(home)


def fits(call, function, is_heading):
    """Names are the code's. In a table's first column, so is each default."""
    parameters = dict(inspect.signature(function).parameters)
    parameters.pop("self", None)
    kinds = {each.kind.name for each in parameters.values()}
    if len(call.args) > len(parameters) and "VAR_POSITIONAL" not in kinds:
        return False
    for argument, name in zip(call.args, parameters):
        if getattr(getattr(argument, "value", argument), "id", name) != name:
            return False
    for keyword in call.keywords:
        if keyword.arg not in parameters:
            return "VAR_KEYWORD" in kinds
        if is_heading and ast.literal_eval(keyword.value) not in (
            ...,
            parameters[keyword.arg].default,
        ):
            return False
    return True


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page.stem != "cheatsheet"],  # test_cheatsheet.py runs its calls
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_every_documented_call_fits_the_code(page):
    wrong = [
        ast.unparse(call)
        for call, is_heading in documented_calls(page)
        if (name := ast.unparse(call.func)) not in NOT_OURS
        and not any(fits(call, each, is_heading) for each in meanings(name) if callable(each))
    ]
    assert not wrong


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_an_option_after_a_command_is_one_that_it_takes(page):
    for line in page.read_text(encoding="utf-8").splitlines():
        named = set(re.findall(rf"(?:tokenlab|start\.py) ({'|'.join(COMMANDS)})\b", line))
        if len(named) == 1:
            (command,), parser = named, argparse.ArgumentParser()
            getattr(import_module(f"tokenlab.cli.{command}"), f"{command}_arguments")(parser)
            for option in re.findall(r"(?<=[ `])--[a-z][a-z-]+", line.partition(command)[2]):
                assert option in parser.format_help(), line


def test_the_readme_says_how_long_the_code_to_read_is():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    said = [int(n.replace(",", "")) for n in re.findall(r"([\d,]+) lines", readme)]
    parts = ["schemes/bpe_textbook.py", "schemes/*.py", "pipeline/*.py"]
    files = [(ROOT / "tokenlab").glob(part) for part in parts]
    lines = [sum(path.read_bytes().count(b"\n") for path in paths) for paths in files]
    assert said == pytest.approx(lines, rel=0.1)
