"""A route as one notebook, with the marks that jupyterlab-deck needs to present it as slides.

Each cell that is not skipped is one step: it comes with the next key. It either starts a slide,
or is a fragment, which stands under the steps before it.
"""

import ast
import base64
import copy
import mimetypes
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell

from tokenlab.classroom.editions import choosing
from tokenlab.classroom.notebooks import PREDICT, has_tag, new_notebook
from tokenlab.classroom.routes.fitting import SLIDE, code_height, height, split
from tokenlab.classroom.routes.route import Route
from tokenlab.classroom.routes.sections import Lesson, Part
from tokenlab.sources.translations import ENGLISH, sayings, translated

OWN_NAMES = """\
# Two lessons may use one name for different things, so each keeps its own set of names.
shell, names_of = get_ipython(), {}


def use_lesson(lesson):
    if lesson.startswith("lesson"):
        new = lesson not in names_of
        shell.user_module, shell.user_ns = names_of.setdefault(lesson, shell.prepare_user_module())
        if new:
            shell.init_user_ns()
            shell.user_ns["use_lesson"] = use_lesson


# A cell's id starts with its lesson, so any cell can be run again later.
shell.events.register("pre_run_cell", lambda cell: use_lesson(str(cell.cell_id).split("-")[0]))"""
HOW_TO = """\
**To present:** choose *Run → Run All Cells*, and wait until it ends. Click the first cell. Then \
press the button with the cards, *Start Deck*, in the notebook's toolbar. Page Down and \
Page Up turn the slides, and Shift+Escape ends the show. A Predict's result comes \
with the next key. After you use a widget, click beside it, and the keys work again."""
_ANSWER = re.compile(r"(?s)<details\b[^>]*>\s*(?:<summary\b[^>]*>(.*?)</summary>)?(.*)</details>")
# Code is matched only to pass over it.
_PICTURE = re.compile(
    r"""(?s:```.*?```) | `[^`\n]*`
      | !\[[^]]*\]\( <? (?P<linked>[^)>"]+?) (?=>?(\ "[^"]*")?\))
      | <img\b[^>]*?\bsrc=["'] (?P<source>[^"']+)""",
    re.VERBOSE,
)


def lecture(route: Route, language: str = ENGLISH) -> NotebookNode:
    say = sayings(language)
    plan = [say("| Minutes | Stop | Show |"), "| ---: | --- | --- |"]
    lessons: dict[Path, Lesson] = {}
    cells: list[NotebookNode] = []
    for stop in route.stops:
        path, unseen = route.lesson(stop), []
        if path not in lessons:
            lessons[path] = Lesson(path, stop.is_ours)
            unseen = [cell.source for cell in [lessons[path].set_up] if cell]
        lesson, label = lessons[path], f"lesson{list(lessons).index(path) + 1}"
        recalled = lesson.recalled(stop)
        needed, parts = lesson.visit(stop)
        unseen = [f'use_lesson("{label}")', *unseen, *(part.text for part in needed)]
        steps = list(_steps(parts, recalled, path, language))
        for cell in [*map(_skipped, unseen), *steps]:
            cell.metadata.lesson = label
            cells.append(cell)
        heading = re.sub(r"^#+ |<span.*", "", steps[0].source.partition("\n")[0])
        row = [" ".join(text.split()) for text in (stop.minutes, heading, say(stop.show))]
        plan.append("| " + " | ".join(text.replace("|", r"\|") for text in row) + " |")
    if route.homework:
        entries = [f"- `{entry}`" if " " not in entry else f"- {entry}" for entry in route.homework]
        for piece in split("\n".join([f"## {say('Homework')}", *entries])):
            cells.append(_as("slide", new_markdown_cell(piece)))
    look = Path(__file__).with_name("slides.css").read_text(encoding="utf-8")
    first = [
        _as(
            "slide", new_markdown_cell(f"# {say(route.title)}\n\n{say('From the course tokenlab')}")
        ),
        _as("skip", new_markdown_cell("\n".join([say(HOW_TO), "", *plan]))),
        _skipped(choosing(language) + OWN_NAMES),
        _skipped(f"%%html\n<style>\n{look}</style>"),
    ]
    return new_notebook(first + cells)


def _steps(
    parts: list[Part], recalled: Part | None, path: Path, language: str
) -> Iterator[NotebookNode]:
    runs = _runs(parts)
    asked = False  # the step before this one was a Predict
    for run, following in zip(runs, [*runs[1:], None]):
        first = run[0]
        if first.is_code:
            yield from _code_steps(first.cell, asked)
            asked = False
            continue
        text = "\n\n".join(translated(part.text, language, path.stem) for part in run)
        text = re.sub(r"^(#+) \d+(\.| ·) ", r"\1 ", text)
        answer = _ANSWER.match(text)
        if answer:
            title = f"**{answer[1].strip()}**\n\n" if answer[1] else ""
            text = title + answer[2].strip() + text[answer.end() :]
        # A Predict's cell may hold more: other sections before it, or its answer after it.
        ends_section = following is None or following[0].level > 0
        is_question = has_tag(first.cell, PREDICT) and not answer and not ends_section
        if is_question and following and following[0].is_code:
            text += _what_the_question_is_about(following[0].cell)
        above = recalled if is_question else None
        pieces = split(text, SLIDE - _result_height(above.cell) if above else SLIDE)
        for number, piece in enumerate(pieces, start=1):
            # An answer stands under its result, and what follows a question may be its choices.
            kind = "fragment" if number == 1 and (answer or asked) and not first.level else "slide"
            cell = _text_cell(piece, first.cell, path.parent)
            if is_question and number == len(pieces):
                cell.metadata.tags = [PREDICT]
                if above:
                    yield _as("slide", _code_cell(above.cell, hidden=True))
                    kind, recalled = "fragment", None
            yield _as(kind, cell)
        asked = is_question


def _runs(parts: list[Part]) -> list[list[Part]]:
    """Paragraphs that may share a step. A folded answer has its own, and a heading starts one."""
    runs: list[list[Part]] = []
    for before, part in zip([None, *parts], parts):
        if before and _belong_together(before, part):
            runs[-1].append(part)
        else:
            runs.append([part])
    return runs


def _belong_together(before: Part, part: Part) -> bool:
    if part.cell is not before.cell or _ANSWER.match(before.text) or _ANSWER.match(part.text):
        return False
    return before.level > 0 or part.level == 0


def _what_the_question_is_about(cell: NotebookNode) -> str:
    """A Predict asks about the next cell. So the vote shows its code, or else the texts in it."""
    if _shows_its_code(cell) and code_height(cell.source) <= SLIDE / 2:
        return f"\n\n{_listing(cell.source)}"
    try:
        nodes = list(ast.walk(ast.parse(cell.source)))
    except SyntaxError:  # such as a line that starts with %
        return ""
    given: list[ast.AST] = [n for n in nodes if isinstance(n, ast.Assign) and _is_texts(n.value)]
    loops = [node for node in nodes if isinstance(node, ast.For | ast.comprehension)]
    given += [loop.iter for loop in loops if _is_texts(loop.iter)]
    lines = [ast.get_source_segment(cell.source, node) or "" for node in given]
    return "\n\n" + _listing("\n".join(lines)) if lines else ""


def _is_texts(node: ast.expr) -> bool:
    """A string that is written out, or a list, tuple or dict with one."""
    if isinstance(node, ast.List | ast.Tuple):
        return any(map(_is_texts, node.elts))
    if isinstance(node, ast.Dict):
        return any(_is_texts(each) for each in [*node.keys, *node.values] if each)
    return isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value != ""


def _code_steps(cell: NotebookNode, asked: bool) -> Iterator[NotebookNode]:
    """The cell as it is, if it fits. Otherwise its code as text, and then its result."""
    size = code_height(cell.source)
    shows_code = _shows_its_code(cell) and not (asked and size <= SLIDE / 2)  # the vote showed it
    if shows_code and size + _result_height(cell) <= SLIDE:
        yield _as("fragment", _code_cell(cell, hidden=False))
        return
    text = _listing(cell.source) if shows_code else ""
    listings = [output.get("data", {}).get("text/markdown") for output in cell.outputs]
    is_long_listing = all(listings) and height("\n\n".join(listings)) > SLIDE
    if is_long_listing:  # a result cannot be split, but its saved text can
        text = "\n\n".join([text, *listings])
    for piece in split(text):
        yield _as("fragment", new_markdown_cell(piece))
    prints_nothing = cell.get("execution_count") and not cell.outputs
    if prints_nothing or is_long_listing:
        yield _skipped(cell.source)
    else:
        # A widget grows and shrinks as it is used, so it has a slide to itself.
        is_widget = any(o.get("data", {}).get("text/plain") == "<widget>" for o in cell.outputs)
        yield _as("slide" if is_widget else "fragment", _code_cell(cell, hidden=True))


def _shows_its_code(cell: NotebookNode) -> bool:
    is_folded = cell.metadata.get("jupyter", {}).get("source_hidden")
    return not is_folded and not re.search(r"\b(plt|views)\.", cell.source)


def _result_height(cell: NotebookNode) -> float:
    total = 1.0
    for output in cell.outputs:
        data = output.get("data") or {"text/plain": output.get("text", "")}
        if data.keys() == {"text/plain"}:
            total += code_height(data["text/plain"])
        elif 0 < len(data.get("text/html", "")) < 2000:  # a verdict, or a row of tokens
            total += 4
        else:
            total += SLIDE
    return total


def _text_cell(markdown: str, original: NotebookNode, folder: Path) -> NotebookNode:
    """With its pictures inside it, because the lecture is written to another folder."""
    attached = original.get("attachments", {})
    pictures = {name: data for name, data in attached.items() if name in unquote(markdown)}

    def attach(match: re.Match[str]) -> str:
        address = match["linked"] or match["source"]
        if not address or re.match(r"\w\w+:|//", address):  # on the web, or attached already
            return match[0]
        file = folder / unquote(address)
        kind = mimetypes.guess_type(file.name)[0] or ""
        if not file.is_file() or not kind.startswith("image/"):
            warnings.warn(f"There is no picture {file}, so its slide will lack it.", stacklevel=2)
            return match[0]
        start = match[0].removesuffix(address)
        data = base64.b64encode(file.read_bytes()).decode()
        if kind == "image/svg+xml":  # JupyterLab does not draw it as an attachment
            return f"{start}data:{kind};base64,{data}"
        name = f"picture-{len(pictures) + 1}{file.suffix}"
        pictures[name] = {kind: data}
        return f"{start}attachment:{name}"

    cell = new_markdown_cell(_PICTURE.sub(attach, markdown))
    if pictures:
        cell.attachments = pictures
    return cell


def _listing(code: str) -> str:
    return f"```python\n{code}\n```"


def _code_cell(original: NotebookNode, hidden: bool) -> NotebookNode:
    cell = copy.deepcopy(original)
    cell.metadata = NotebookNode()
    if hidden:
        cell.metadata.jupyter = {"source_hidden": True}
    return cell


def _skipped(code: str) -> NotebookNode:
    return _as("skip", _code_cell(new_code_cell(code), hidden=True))


def _as(kind: str, cell: NotebookNode) -> NotebookNode:
    cell.metadata.slideshow = {"slide_type": kind}
    return cell
