"""The pages to read. Sphinx and MyST-NB make them, with the settings and templates in theme/."""

import copy
import io
import json
import re
import shutil
from collections.abc import Container, Mapping
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import nbformat
from docutils.nodes import make_id
from markdown_it import MarkdownIt
from nbformat import NotebookNode
from sphinx.cmd.build import build_main

from tokenlab.classroom.notebooks import as_html, has_tag, plain_markdown
from tokenlab.classroom.site import contents
from tokenlab.errors import TokenlabError
from tokenlab.files import write_whole
from tokenlab.sources.models import HOMEMADE
from tokenlab.sources.translations import sayings
from tokenlab.views.kit.chips import tokens

THEME = Path(__file__).with_name("theme")
_OWN_LINK = re.compile(
    r"\]\((?P<file>[^)\s#:]+\.ipynb|solutions/[^)\s#]+\.py|(?=#))(?:#(?P<section>[^)\s]*))?\)"
)
_SEARCH = ("search.js", "searchindex.js")
_ON_THE_FRONT_PAGE = "How many r's are in strawberry? 今天天气真好"


def build_pages(
    notebooks: Mapping[str, NotebookNode],
    others: Mapping[str, Path],
    offers: Mapping[str, Any],
    work: Path,
    site: Path,
) -> int:
    """`offers` tells the templates what else the site has. Returns how many pages there are."""
    own_pages = {"search", "playground"} if "playground" in offers else {"search"}
    if taken := own_pages.intersection(notebooks):
        raise TokenlabError(f"The site has its own page named {min(taken)}. Rename that notebook.")
    front = front_page(notebooks)
    source, built = work / "source", work / "built"
    solutions = [name[:-3] for name in others if re.fullmatch(r"solutions/.*\.py", name)]
    for name, path in others.items():
        if path.suffix not in (".ipynb", ".sphinx"):  # Sphinx shows pictures and solutions
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, source / name)
    for name, notebook in notebooks.items():
        write_whole(source / f"{name}.ipynb", json.dumps(_for_sphinx(name, notebook)).encode())
    for name in solutions:
        page = f"Solutions\n=========\n\n.. literalinclude:: /{name}.py\n"
        write_whole(source / f"{name}.sphinx", page.encode())
    say = sayings(offers["language"])
    parts = contents.parts(notebooks, say)
    menu = "tokenlab\n========\n"
    for part, lessons in parts.items():
        menu += f"\n.. toctree::\n   :hidden:\n   :caption: {part}\n\n"
        menu += "".join(f"   /{lesson['name']}\n" for lesson in lessons)
    write_whole(source / f"{front}.sphinx", menu.encode())
    example = tokens(HOMEMADE["BPE"]().tokenize(_ON_THE_FRONT_PAGE))
    facts = {"front": front, "parts": parts, "lessons": [*notebooks], "example": example, **offers}
    facts["with_code"] = [name for name, notebook in notebooks.items() if _has_code(notebook)]
    facts["start"] = contents.SHORT_COURSE if contents.SHORT_COURSE in notebooks else ""
    facts["paths"] = MarkdownIt("js-default").render(link_to_pages(contents.paths(notebooks)))
    write_whole(source / "site.json", json.dumps(facts).encode())
    options = ["-q", "--no-color", "-c", THEME, "-d", work / ".trees", "-D", f"root_doc={front}"]
    options += ["-D", f"language={say('en')}"]  # Sphinx's name for it, which may have a region
    said = io.StringIO()
    with redirect_stdout(said), redirect_stderr(said):
        failed = build_main([str(word) for word in (*options, source, built)])
    if failed:
        raise TokenlabError(f"Sphinx could not make the pages. It said: {said.getvalue()}")
    shutil.copytree(built, site, ignore=_unused, dirs_exist_ok=True)
    return len(notebooks) + len(solutions) + 1


def _unused(_folder: str, names: list[str]) -> list[str]:
    """What Sphinx and the theme also write, and no page uses."""
    endings = (".buildinfo", "objects.inv", ".map", ".js", ".js.LICENSE.txt")
    return [name for name in names if name.endswith(endings) and name not in _SEARCH]


def front_page(lessons: Container[str]) -> str:
    return "all-lessons" if "index" in lessons else "index"


def _has_code(notebook: NotebookNode) -> bool:
    return any(cell.cell_type == "code" and cell.source.strip() for cell in notebook.cells)


def link_to_pages(text: str, site: str = "") -> str:
    """Markdown in which a link to a notebook or a solution leads to its page on that site."""

    def to_page(link: re.Match[str]) -> str:
        page = re.sub(r"\.ipynb$|(?<=^solutions/)(.*)\.py$", r"\1.html", link["file"])
        section = link["section"] and f"#{make_id(unquote(link['section']))}"
        return link[0] if site and not page else f"]({site}{page}{section or ''})"

    return _OWN_LINK.sub(to_page, text)


def _for_sphinx(name: str, original: NotebookNode) -> NotebookNode:
    """Only cells and outputs, since MyST-NB takes settings and commands from any metadata."""
    notebook = nbformat.v4.new_notebook(metadata={"language_info": {"name": "ipython3"}})
    if not contents.title(original):  # Sphinx leaves a page without a title out of the menu
        notebook.cells.append(nbformat.v4.new_markdown_cell(f"# {plain_markdown(name)}"))
    for cell in copy.deepcopy(original.cells):
        if cell.cell_type == "markdown":
            text = link_to_pages(cell.source)
            for file, forms in cell.get("attachments", {}).items():
                for kind, data in forms.items():
                    text = text.replace(
                        f"attachment:{file}", f"data:{kind};base64,{''.join(data.split())}"
                    )
            notebook.cells.append(nbformat.v4.new_markdown_cell(text))
        elif cell.cell_type == "code":
            notebook.cells.append(_code_for_sphinx(cell))
    return notebook


def _code_for_sphinx(original: NotebookNode) -> NotebookNode:
    cell = nbformat.v4.new_code_cell(original.source)
    is_folded = original.metadata.get("jupyter", {}).get("source_hidden")
    if is_folded or has_tag(original, "hide-input"):
        cell.metadata.tags = ["hide-input"]
    cell.outputs = original.get("outputs", [])
    for output in cell.outputs:
        if "image/png" in output.get("data", {}):  # MyST-NB would give it no alt text
            output.data = {"text/html": as_html(output)}
    return cell
