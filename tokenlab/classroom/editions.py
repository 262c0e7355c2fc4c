"""A lesson as a learner gets it: in their language, and with each Predict's result folded."""

import copy
import re
from functools import cache
from urllib.parse import unquote

from nbformat import NotebookNode
from nbformat.v4 import new_output

from tokenlab.classroom import pinyin
from tokenlab.classroom.notebooks import (
    drop_solution_links,
    fold_predicted_results,
    has_tag,
    read_notebook,
)
from tokenlab.exercises.catalog import by_lesson
from tokenlab.exercises.multiple_choice import questions
from tokenlab.exercises.result import NOT_ATTEMPTED, Result
from tokenlab.sources import NOTEBOOKS
from tokenlab.sources.translations import ENGLISH, anchor, phrases, sayings, translated
from tokenlab.views.kit.wording import Wording

# Each language's translators put their own words in place of these.
ABOUT = "This is a translation. Say here who made it, and who has checked it."


def edition(notebook: NotebookNode, name: str, language: str, solutions: bool) -> NotebookNode:
    """Changes the notebook in place. `name` is its file's, without .ipynb."""
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    if language != ENGLISH:
        for cell in code:
            translate_outputs(cell, Wording(phrases(language, short_name(name))))
    fold_predicted_results(notebook, language)
    translate_prose(notebook, name, language)
    if not solutions:
        drop_solution_links(notebook)
    if language == ENGLISH:
        return notebook
    say = sayings(language)
    if name.startswith(("00_", "two_hours")):
        notebook.cells[0].source += f"\n\n> {say(ABOUT)}"
    if (name, language) == ("glossary", "zh"):
        notebook.cells[0].source = pinyin.with_index(notebook.cells[0].source)
    if code and "tokenlab.exercises" in code[0].source and "use_language" not in code[0].source:
        # A folded cell shows its first line, so the comment that stands there stays first.
        comment = "".join(re.findall(r"\A#.*\n", code[0].source))
        rest = code[0].source.removeprefix(comment)
        code[0].source = comment + choosing(language, short_name(name)) + rest
    _translate_saved_checks(code, language)
    _translate_saved_questions(code, language)
    return notebook


def translate_prose(notebook: NotebookNode, name: str, language: str) -> None:
    for cell in notebook.cells:
        english = prose_of(cell)
        cell.source = translated(english, language, name) + cell.source.removeprefix(english)


def prose_of(cell: NotebookNode) -> str:
    """All of a text cell. A folded code cell shows only its first line, which is a comment."""
    if cell.cell_type == "markdown":
        return str(cell.source)
    is_described = has_tag(cell, "hide-input") and cell.source.startswith("#")
    return cell.source.partition("\n")[0] if is_described else ""


def short_name(name: str) -> str:
    """A lesson's number, or its whole name if it has none."""
    return re.sub(r"(?<=^\d\d)_.*", "", name)


def translate_outputs(cell: NotebookNode, wording: Wording) -> None:
    """Views are translated. A plot, or what was printed, gets a caption."""
    outputs = []
    for output in cell.outputs:
        data = output.get("data", {})
        caption = wording.under_print(output.get("text", ""))
        if "text/html" in data:
            data["text/html"] = wording.beside_menus(wording.view(data["text/html"]))
        elif "image/png" in data:
            about = output.metadata.get("image/png", {})  # `start.py refresh` saves these
            caption = wording.under_plot(about.get("alt", ""), about.get("labels", []))
        outputs.append(output)
        if caption:
            outputs.append(new_output("display_data", {"text/html": str(caption)}))
    cell.outputs = outputs


def for_jupyter(notebook: NotebookNode, language: str) -> NotebookNode:
    """JupyterLab sees a translated heading's English anchor only once it has drawn the lesson.

    So that a link also lands in a lesson that is not open yet, it names the heading's cell.
    """

    def to_cell(link: re.Match[str]) -> str:
        cell_id = _cells_by_anchor(link[1]).get(unquote(link[2]))
        return f"]({link[1]}#cell-id={cell_id})" if cell_id else link[0]

    if language == ENGLISH:
        return notebook
    notebook = copy.deepcopy(notebook)
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = re.sub(r"\]\((\w+\.ipynb)#([^)\s]+)\)", to_cell, cell.source)
    return notebook


@cache
def _cells_by_anchor(lesson: str) -> dict[str, str]:
    cells = read_notebook(NOTEBOOKS / lesson).cells if (NOTEBOOKS / lesson).is_file() else []
    found: dict[str, str] = {}
    for cell in cells:
        for heading in re.findall(r"(?m)^##.*", cell.source):
            found.setdefault(anchor(heading), cell.id)
    return found


def choosing(language: str, lesson: str = "") -> str:
    """A kernel cannot see its notebook, so the set-up cell itself must name the language."""
    if language == ENGLISH:
        return ""
    say = sayings(language)
    remark = say("outputs, widgets and checks use this language")
    call = f'use_language("{language}", "{lesson}")' if lesson else f'use_language("{language}")'
    return f"from tokenlab.exercises import use_language\n\n{call}  # {remark}\n\n"


def _translate_saved_checks(code: list[NotebookNode], language: str) -> None:
    tasks = {each.name: each.task for group in by_lesson().values() for each in group}
    for cell in code:
        for at, output in enumerate(cell.get("outputs", [])):
            name, _, verdict = output.get("data", {}).get("text/plain", "").partition(": ")
            if name in tasks and verdict.startswith(f"{NOT_ATTEMPTED}."):
                task = sayings(language)(tasks[name])
                result = Result(name, NOT_ATTEMPTED, task, language=language)
                data = {"text/plain": repr(result), "text/html": result._repr_html_()}
                cell.outputs[at] = new_output("display_data", data)


def _translate_saved_questions(code: list[NotebookNode], language: str) -> None:
    for cell in code:
        if call := re.search(r'(?m)^questions\("(\w+)"\)$', cell.source):
            for output in cell.outputs:
                output.data["text/html"] = questions(call[1], language)._repr_html_()
